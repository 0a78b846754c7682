"""Who calls whom, and who uses which variable."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np
from iced_x86 import FlowControl, Instruction, Mnemonic

from archflags.audit.code.functions import Functions
from archflags.audit.code.image import Ranges
from archflags.audit.code.references import (
    ADDRESS,
    JUMP,
    LOAD,
    References,
    find_references,
    find_stubs,
)
from archflags.binary.arrays import Array, distinct, places_in

_is_short_jcc = attrgetter("is_jcc_short")


def _runs_on(last: Instruction) -> bool:
    is_padding = last.mnemonic in (Mnemonic.NOP, Mnemonic.HLT, Mnemonic.ADD)
    return last.flow_control == FlowControl.NEXT and not is_padding


class Edges:
    """Pairs of functions, for looking up the second of many firsts at once."""

    def __init__(self, firsts: Array, seconds: Array, count: int) -> None:
        pairs = distinct(firsts.astype(np.int64) << 32 | seconds)
        self._seconds = pairs.astype(np.int32)
        self._offsets = np.searchsorted(pairs >> 32, np.arange(count + 1))

    def of(self, first: int) -> list[int]:
        return list(self._seconds[self._offsets[first] : self._offsets[first + 1]].tolist())

    def of_all(self, firsts: Array) -> Array:
        begins = self._offsets[firsts]
        counts = self._offsets[firsts + 1] - begins
        places = np.repeat(begins - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return distinct(self._seconds[places])

    def depths(self, roots: Array, allowed: Array) -> Array:
        """How many steps each function lies from a root, through allowed ones only; else -1."""
        depths, depth = np.full(len(allowed), -1), 0
        frontier = roots[allowed[roots]]
        while len(frontier):
            depths[frontier] = depth
            frontier, depth = self.of_all(frontier), depth + 1
            frontier = frontier[(depths[frontier] < 0) & allowed[frontier]]
        return depths


class CallGraph:
    """Its parts are worked out on first use, since many files are settled without them."""

    def __init__(self, functions: Functions) -> None:
        self.functions, self.image = functions, functions.image
        self.resolvers = set(self.image.resolvers.tolist())

    @cached_property
    def _stubs(self) -> dict[int, int]:
        return find_stubs(self.image)

    def destination(self, address: int) -> int:
        """Where a call to this address ends up."""
        return self._stubs.get(address, address)

    @cached_property
    def _references(self) -> tuple[References, References]:
        functions = Ranges(self.functions.starts, self.functions.ends)
        code, data = find_references(self.image, functions, self._stubs)
        if self.functions.is_small:
            code = References(*map(np.append, code, self._short_exits()))
        return code, data

    @property
    def code_references(self) -> References:
        return self._references[0]

    @property
    def variable_references(self) -> References:
        return self._references[1]

    def _short_exits(self) -> References:
        """Ways into a neighbour that only decoding tells: a jump of two bytes, or running on."""
        entries, jumps = self.functions.entries, []
        for function in range(len(self.functions)):
            code = list(self.functions.decode(function))
            ends = [found.near_branch_target for found in filter(_is_short_jcc, code)]
            ends += [last.next_ip for last in code[-1:] if _runs_on(last)]
            jumps += [
                (function, entries[to], JUMP)
                for to in ends
                if entries.get(to, function) != function
            ]
        return References(*np.array(jumps, np.int32).reshape(-1, 3).T)

    @cached_property
    def uses(self) -> Edges:
        """From a function to those that it calls or takes the address of."""
        users, used, _ = self.code_references
        return Edges(users, used, len(self.functions))

    @cached_property
    def users(self) -> Edges:
        users, used, _ = self.code_references
        return Edges(used, users, len(self.functions))

    def variables_used_by(self, function: int) -> list[int]:
        users, targets, _ = self.variable_references
        return list(distinct(targets[users == function]).tolist())

    def numbers(self, addresses: Array | list[int]) -> Array:
        """The functions that start at any of these addresses."""
        places = places_in(self.functions.starts, np.asarray(addresses, np.int64))
        return distinct(places[places >= 0])

    @cached_property
    def referenced(self) -> Array:
        """Whether the file itself uses each function, or keeps its address in a table."""
        referenced = np.zeros(len(self.functions), bool)
        referenced[self.code_references.targets] = True
        referenced[self.pointed_to] = True
        return referenced

    @cached_property
    def pointed_to(self) -> Array:
        """The functions whose address the code takes, or that a table holds."""
        _, used, uses = self.code_references
        return distinct(
            used[(uses == ADDRESS) | (uses == LOAD)],
            self.tabled,
            self.numbers([*self.image.startup, *self.image.shutdown]),
        )

    @cached_property
    def function_slots(self) -> Array:
        """The addresses, in order, at which the data holds a function's address."""
        image = self.image
        in_got = places_in(image.got, image.slots) >= 0
        listed = (
            places_in(distinct(np.array([0, *image.startup, *image.shutdown])), image.pointers) >= 0
        )
        return np.asarray(
            image.slots[(places_in(self.functions.starts, image.pointers) >= 0) & ~in_got & ~listed]
        )

    @cached_property
    def tabled(self) -> Array:
        """The functions that those lead to."""
        return self.numbers(self.image.through_slots(self.function_slots))


#: Offsets in CPython's PyModuleDef and PyTypeObject, and the sizes of the rows of their tables.
_M_NAME, _M_METHODS, _M_SLOTS, _TP_NAME, _TP_METHODS = 40, 64, 72, 24, 232
_METHOD_SIZE, _SLOT_SIZE = 32, 16


def _column(graph: CallGraph, owner: int, step: int) -> Iterator[int]:
    """The function in the second word of each row of the table that `owner` points to."""
    row = graph.image.pointer_at(owner)
    while row and (pointer := graph.image.pointer_at(row + 8)) in graph.functions.entries:
        yield graph.functions.entries[pointer]
        row += step


def python_methods(graph: CallGraph) -> list[int]:
    """The functions that a Python module offers through its tables.

    Only definitions that the entry itself uses count. numpy has more, one for each CPU.
    """
    initialisers = graph.numbers(graph.image.modules).tolist()
    methods: list[int] = []
    for function in initialisers:
        for definition in graph.variables_used_by(function):
            if graph.image.pointer_at(definition + _TP_NAME):
                methods += _column(graph, definition + _TP_METHODS, _METHOD_SIZE)
            elif graph.image.pointer_at(definition + _M_NAME):
                methods += _column(graph, definition + _M_METHODS, _METHOD_SIZE)
                initialisers += set(_column(graph, definition + _M_SLOTS, _SLOT_SIZE)) - set(
                    initialisers
                )
    return [*initialisers, *methods]

"""Who calls whom, and which functions know what the CPU has."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from archflags.audit.code.functions import Functions
from archflags.audit.code.names import tells_of_cpu
from archflags.audit.code.opcodes import CPUID
from archflags.audit.code.sweep import ADDRESS, JUMP, STORE, Sweep
from archflags.elf.arrays import Array, distinct, places_in

_ENDBR64, _MOV_R11D, _BND = b"\xf3\x0f\x1e\xfa", b"\x41\xbb", b"\xf2"
#: How far a result of CPUID is followed up through calls.
_DETECTOR_DEPTH = 3
#: A function this small that reads a CPU variable is there to return it.
_GETTER_BYTES = 256
#: How far past its start the fields of a CPU variable may lie.
_RECORD_BYTES = 64


class Edges:
    """Pairs of functions, for looking up the second of many firsts at once."""

    def __init__(self, firsts: Array, seconds: Array, count: int) -> None:
        pairs = distinct(firsts << 32 | seconds)
        self._seconds = pairs & 0xFFFFFFFF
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
    def __init__(self, functions: Functions, swept: Sweep) -> None:
        self.functions, self.image, self._swept = functions, functions.image, swept
        self.resolvers = set(self.image.resolvers.tolist())
        self._stubs = self._find_stubs()

    def _find_stubs(self) -> dict[int, int]:
        """Where each entry of the procedure linkage table leads."""
        swept, image = self._swept, self.image
        jumps = np.flatnonzero(swept.uses == JUMP)
        jumps = jumps[~image.in_code(swept.targets[jumps])]
        jumps = jumps[places_in(image.slots, swept.targets[jumps]) >= 0]
        jumps = jumps[np.argsort(swept.sites[jumps])]
        at, leads = swept.sites[jumps] - 1, image.through_slots(swept.targets[jumps])
        stubs = dict(zip(at.tolist(), leads.tolist(), strict=True))
        # An entry may start with any of these, in reverse order, each with its length.
        for opening, length in ((_BND, 1), (_MOV_R11D, 6), (_ENDBR64, 4)):
            present = np.ones(len(at), bool)
            for place, byte in enumerate(opening):
                present &= image.bytes_at(at - length + place) == byte
            at = at - length * present
            stubs.update(zip(at[present].tolist(), leads[present].tolist(), strict=True))
        return stubs

    def destination(self, address: int) -> int:
        """Where a call to this address ends up."""
        return self._stubs.get(address, address)

    @cached_property
    def _overwritten(self) -> set[int]:
        stored = self._swept.targets[self._swept.uses == STORE]
        return set(stored[places_in(self.image.slots, stored) >= 0].tolist())

    def fixed_pointer(self, slot: int) -> int | None:
        """The pointer that the loader puts at this address, unless the code may replace it."""
        return None if slot in self._overwritten else self.image.pointer_at(slot)

    @cached_property
    def _references(self) -> tuple[Array, Array, Array]:
        """The function, the address that it really means, and the use."""
        swept = self._swept
        users = self.functions.owners(swept.sites)
        start, end = (
            np.append(edge, 0)[users] for edge in (self.functions.starts, self.functions.ends)
        )
        kept = np.flatnonzero((users >= 0) & ((swept.targets < start) | (swept.targets >= end)))
        users, targets, uses = users[kept], swept.targets[kept], swept.uses[kept]
        stubs = np.array(sorted(self._stubs.items()), np.int64).reshape(-1, 2)
        places = places_in(stubs[:, 0], targets)
        targets = np.where(places >= 0, np.append(stubs[:, 1], 0)[places], targets)
        # `lea` gives the slot's own address, and a store leaves the old pointer unread.
        read = np.flatnonzero((places < 0) & (uses != ADDRESS) & (uses != STORE))
        targets[read] = self.image.through_slots(targets[read])
        return users, targets, uses

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array]:
        users, targets, uses = self._references
        # A function that replaces a pointer also decides whether its first value stays.
        targets, stores = targets.copy(), np.flatnonzero(uses == STORE)
        targets[stores] = self.image.through_slots(targets[stores])
        used = places_in(self.functions.starts, targets)
        return users[used >= 0], used[used >= 0], uses[used >= 0] <= JUMP

    @cached_property
    def _data_references(self) -> tuple[Array, Array, Array]:
        """Those to variables and to imports."""
        users, targets, uses = self._references
        kept = targets >= min(self.image.imports, default=1 << 62)
        for start, end in self.image.variables:
            kept |= (targets >= start) & (targets < end)
        return users[kept], targets[kept], uses[kept]

    @cached_property
    def uses(self) -> Edges:
        """From a function to those that it calls or takes the address of."""
        return Edges(self._edges[0], self._edges[1], len(self.functions))

    @cached_property
    def users(self) -> Edges:
        return Edges(self._edges[1], self._edges[0], len(self.functions))

    def numbers(self, addresses: Array | list[int]) -> Array:
        """The functions that start at any of these addresses."""
        places = places_in(self.functions.starts, np.asarray(addresses, np.int64))
        return distinct(places[places >= 0])

    @cached_property
    def referenced(self) -> Array:
        """Whether the file itself calls each function, or keeps its address in a table."""
        image, referenced = self.image, np.zeros(len(self.functions), bool)
        users, used, _ = self._edges
        # The PLT and the global offset table only pass on what the code refers to.
        plt = self.functions.owners(np.array(list(self._stubs), np.int64))
        referenced[used[~np.isin(users, plt)]] = True
        in_table = (
            places_in(distinct(self._swept.targets[self._swept.uses != ADDRESS]), image.slots) < 0
        )
        referenced[self.numbers(image.pointers[in_table])] = True
        return referenced

    @cached_property
    def cpu_imports(self) -> list[int]:
        return [address for address, name in self.image.imports.items() if tells_of_cpu(name)]

    @cached_property
    def checks_cpu(self) -> bool:
        """Whether any code here can know what the CPU has."""
        readers = self.functions.needing(frozenset({CPUID}))
        return bool(
            self.cpu_imports or len(self.image.resolvers) or next(readers, None) is not None
        )

    @cached_property
    def _pointed_at(self) -> Array:
        return distinct(self.image.pointers)

    def _variables_of(self, detectors: Array) -> Array:
        users, targets, uses = self._data_references
        written = detectors[users] & ((uses == STORE) | (uses == ADDRESS))
        # A library reaches its exported variables through the global offset table.
        read = distinct(targets[detectors[users]])
        found = distinct(targets[written], read[places_in(self._pointed_at, read) >= 0])
        return np.asarray(found[found < min(self.image.imports, default=1 << 62)])

    def _readers(self, variables: Array) -> Array:
        users, targets, _ = self._data_references
        nearest = np.append(variables, -_RECORD_BYTES)[
            np.searchsorted(variables, targets, "right") - 1
        ]
        readers = np.zeros(len(self.functions), bool)
        readers[users[targets - nearest < _RECORD_BYTES]] = True
        return readers

    @cached_property
    def aware(self) -> Array:
        """Whether each function may know what the CPU has, so that its branches may be guards.

        Such a function reads CPUID, calls a detector, or reads a variable that a detector wrote.
        """
        functions = self.functions
        callers, callees, called = self._edges
        callers, callees = callers[called], callees[called]
        aware = np.zeros(len(functions), bool)
        aware[list(functions.needing(frozenset({CPUID})))] = True
        aware |= self._readers(np.array(self.cpu_imports, np.int64))
        detectors = aware.copy()
        for _ in range(_DETECTOR_DEPTH - 1):
            aware |= self._readers(self._variables_of(detectors))
            detectors |= aware & (functions.sizes <= _GETTER_BYTES)
            detectors[callers[detectors[callees]]] = True
        aware[callers[detectors[callees]]] = True
        aware[self.numbers(self.image.resolvers)] = True
        return np.asarray(aware | detectors)

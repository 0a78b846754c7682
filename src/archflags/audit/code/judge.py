"""The rules that turn a file's code into a finding, from the most certain to the least."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from iced_x86 import Instruction

from archflags.audit.code import heuristics, rules
from archflags.audit.code.exposure import Route, unguarded_routes
from archflags.audit.code.flow import read_flow
from archflags.audit.code.functions import Functions, Spans
from archflags.audit.code.graph import CallGraph, python_methods
from archflags.audit.code.heuristics import names_isa, without_isa
from archflags.audit.code.image import Image
from archflags.audit.code.opcodes import CPUID, UNDECODABLE, needs
from archflags.audit.code.startup import certain_route, find_main
from archflags.audit.code.whole_file import built_throughout, without_any_fallback
from archflags.audit.code.wording import function_name, instruction_finding, unreadable_finding
from archflags.audit.model import Finding
from archflags.binary.arrays import Array, distinct
from archflags.isa.features import Features
from archflags.text import grouped

#: How many functions are decoded to see what else a failing file needs.
_SURVEY = 64
_CIPHERS, _SYSTEM = heuristics.features("cipher-features"), heuristics.features("system-features")
_MANY_KERNELS = heuristics.threshold("many-kernels")
_UNDECODABLE = frozenset({UNDECODABLE})


class Judge:
    def __init__(self, image: Image, trusted: Spans = ()) -> None:
        self._image, self._functions = image, Functions(image, trusted)
        self._graph = CallGraph(self._functions)
        self._startup = [*image.startup, *filter(None, [image.entry, find_main(self._graph)])]
        self._findings: dict[Features, Finding | None] = {}

    @property
    def checks_cpu(self) -> bool:
        return self._graph.checks_cpu

    def finding(self, features: Features) -> Finding | None:
        """What is wrong on a CPU with these features, if anything."""
        missing = self._functions.features - features - {CPUID, UNDECODABLE}
        if missing not in self._findings:
            runs = any(found is None and missing <= more for more, found in self._findings.items())
            self._findings[missing] = None if runs else self._judge(missing)
        return self._findings[missing] or self._undecodable

    def _judge(self, missing: Features) -> Finding | None:
        if next(self._functions.needing(missing), None) is None:
            return None
        if route := certain_route(self._graph, missing, self._startup):
            return self._found(rules.AT_START, route, missing)
        if not self.checks_cpu:
            return self._unchecked(missing)
        if (function := built_throughout(self._graph, missing)) is not None:
            route = Route(self._functions.first_use(function, missing))
            return self._found(rules.THROUGHOUT, route, missing)
        if finding := self._unguarded(missing):
            return finding
        if (function := without_any_fallback(self._graph, missing)) is not None:
            route = Route(self._functions.first_use(function, missing))
            return self._found(rules.NO_FALLBACK, route, missing)
        return None

    def _found(self, rule: rules.Rule, route: Route, missing: Features) -> Finding:
        # In a file that checks the CPU, what other functions need says nothing of its flags.
        functions = self._functions
        surveyed = [] if self.checks_cpu else list(islice(functions.needing(missing), _SURVEY))
        surveyed += [
            function for function in [functions.owner(route.instruction.ip)] if function is not None
        ]
        used = missing & frozenset().union(*map(functions.needs, surveyed))
        return instruction_finding(functions, rule, route, used)

    def _run_by(self, function: int, features: Features) -> Instruction | None:
        """An instruction that needs one of the features, and is not just data that looks so."""
        functions = self._functions
        if functions.bounded[function] and UNDECODABLE not in functions.needs(function) - features:
            return functions.first_use(function, features)
        if not functions.entered[function]:
            return None
        blocks = read_flow(self._graph, function).values()
        found = (
            one for block in blocks for one in block.instructions if features & needs(one.code)
        )
        return next(found, None)

    def _has_plain_twin(self, function: int, missing: Features) -> bool:
        """`dot_avx2` beside a `dot` or `dot_sse2` that runs: the caller is meant to choose."""
        name = self._name(function)
        twins = self._exports_by_stem.get(without_isa(name), []) if names_isa(name) else []
        return any(missing.isdisjoint(self._functions.needs(twin)) for twin in twins)

    @cached_property
    def _exports_by_stem(self) -> dict[str, list[int]]:
        exports = self._graph.numbers(self._image.exports).tolist()
        return grouped(exports, lambda function: without_isa(self._name(function)))

    def _is_called_kernel(self, function: int) -> bool:
        """In a large file, a function such as `decode_bmi2` that other code calls directly."""
        graph = self._graph
        if self._functions.is_small or not names_isa(self._name(function)):
            return False
        return bool(graph.users.of(function)) and function not in graph.pointed_to

    def _unchecked(self, missing: Features) -> Finding | None:
        doubt, searched = None, False
        for function in self._functions.needing(missing):
            instruction = self._run_by(function, missing)
            if instruction is None:
                rule = rules.MAYBE_DATA
                instruction = self._functions.first_use(function, missing)
            elif self._has_plain_twin(function, missing) and not self._graph.users.of(function):
                rule = rules.CALLER_CHECKS
            elif self._is_called_kernel(function):
                # Its callers may pick it by a flag that nothing sets, or that comes from outside.
                if not searched and (finding := self._unguarded(missing)):
                    return finding
                rule, searched = rules.UNCLEAR_GUARD, True
            else:
                return self._found(rules.UNCHECKED, Route(instruction), missing)
            doubt = doubt or self._found(rule, Route(instruction), missing)
        return doubt

    def _name(self, function: int) -> str:
        return function_name(self._image, int(self._functions.starts[function]))

    @cached_property
    def _interface(self) -> Array:
        """The exports that anyone may call."""
        exports = self._graph.numbers(self._image.exports)
        sample = exports[:: len(exports) // _SURVEY // 4 + 1].tolist()
        if sum(names_isa(self._name(function)) for function in sample) >= _MANY_KERNELS:
            return exports[:0]
        # An export that the file itself uses is judged by that use.
        return distinct(
            exports[~self._graph.referenced[exports]],
            np.array(python_methods(self._graph), np.int64),
        )

    def _routes(self, missing: Features) -> Iterator[Route]:
        startup = self._graph.numbers(self._startup)
        return unguarded_routes(self._graph, missing, startup, self._interface)

    def _unguarded(self, missing: Features) -> Finding | None:
        doubt, entries = None, self._functions.entries
        for route in self._routes(missing - _SYSTEM):
            if route.through[0] not in self._startup:
                if names_isa(self._name(entries[route.through[0]])):
                    continue
                if _CIPHERS & self._functions.needs(entries[route.through[-1]]):
                    doubt = doubt or self._found(rules.CALLER_CHECKS, route, missing)
                    continue
            return self._found(rules.UNGUARDED, route, missing)
        return doubt

    @cached_property
    def _undecodable(self) -> Finding | None:
        functions = self._functions
        first = next(functions.needing(_UNDECODABLE), None)
        if first is None:
            return None
        if not self.checks_cpu:
            return unreadable_finding(self._image, functions.first_use(first, _UNDECODABLE).ip)
        route = next(self._routes(_UNDECODABLE), None)
        return route and unreadable_finding(self._image, route.instruction.ip)

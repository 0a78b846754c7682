"""The rules that turn a file's code into a finding, from the most certain to the least."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from iced_x86 import Instruction

from archflags.audit.code import heuristics, rules
from archflags.audit.code.checks import Checks
from archflags.audit.code.exposure import Route, unguarded_routes
from archflags.audit.code.flow import read_flow
from archflags.audit.code.functions import Functions, Spans
from archflags.audit.code.graph import CallGraph, python_methods
from archflags.audit.code.heuristics import is_called_after_check, names_isa
from archflags.audit.code.image import Image
from archflags.audit.code.knowledge import Knowledge, guessed, no_knowledge, traced
from archflags.audit.code.opcodes import CPUID, UNDECODABLE, needs
from archflags.audit.code.startup import certain_route, find_main
from archflags.audit.code.vendor import refuses_other_vendors
from archflags.audit.code.whole_file import built_throughout, without_any_fallback
from archflags.audit.code.wording import function_name, instruction_finding, unreadable_finding
from archflags.audit.model import UNKNOWN, Finding
from archflags.binary.arrays import Array, distinct
from archflags.isa.features import FEATURES, Features

#: How many functions are decoded to see what else a failing file needs.
_SURVEY = 64
_CIPHERS, _SYSTEM = heuristics.features("cipher-features"), heuristics.features("system-features")
_MANY_KERNELS = heuristics.threshold("many-kernels")
_UNDECODABLE, _EVERYTHING = frozenset({UNDECODABLE}), frozenset(FEATURES)


class Fault(NamedTuple):
    rule: rules.Rule
    route: Route


class Judge:
    def __init__(self, image: Image, trusted: Spans = ()) -> None:
        self._image, self._functions = image, Functions(image, trusted)
        self._graph = CallGraph(self._functions)
        self._main = find_main(self._graph)
        self._startup = [*image.startup, *filter(None, [image.entry, self._main])]
        self._checks = Checks(self._graph, self._main)
        self._findings: dict[tuple[Features, bool], Finding | None] = {}

    @property
    def checks_cpu(self) -> bool:
        return self._checks.may_exist

    def finding(self, features: Features) -> Finding | None:
        """What is wrong on a CPU with these features, if anything."""
        missing = self._functions.features - features - {CPUID, UNDECODABLE}
        if next(self._functions.needing(missing), None) is None:
            return self._undecodable
        key = missing, self._checks.can_see(_EVERYTHING - features)
        if key not in self._findings:
            passed = (more for more, found in self._findings.items() if found is None)
            runs = any(missing <= more and key[1] >= seen for more, seen in passed)
            fault = None if runs else self._judge(*key)
            self._findings[key] = fault and self._worded(*fault, missing)
        return self._findings[key] or self._undecodable

    def _judge(self, missing: Features, is_seen: bool) -> Fault | None:
        """`is_seen` says that some check in the file can tell this CPU from a better one."""
        if route := certain_route(self._graph, missing, self._startup):
            return Fault(rules.AT_START, route)
        if is_seen:
            fault = self._checked(missing, self._checks.imports, self._traced)
        elif self._checks.can_see(_EVERYTHING):
            fault = self._reached(no_knowledge(self._graph), missing, rules.WRONG_CHECK)
        else:
            fault = self._unchecked(missing)
        if fault is None or fault.rule.verdict == UNKNOWN:
            return fault
        if self._checks.hints:
            hinted = self._checked(missing, self._checks.imports + self._checks.hints, None)
            if hinted is None or hinted.rule.verdict == UNKNOWN:
                return fault._replace(rule=rules.ONLY_HINTED)
        return fault._replace(rule=rules.ASKED_FIRST) if self._is_asked_first else fault

    @cached_property
    def _traced(self) -> Knowledge | None:
        outermost = np.append(
            self._graph.numbers([*self._startup, *self._image.shutdown]),
            python_methods(self._graph),
        )
        return traced(self._checks, outermost)

    def _checked(
        self, missing: Features, imports: list[int], exact: Knowledge | None
    ) -> Fault | None:
        knowledge = exact or guessed(self._checks, imports)
        if (function := built_throughout(self._graph, knowledge.aware, missing)) is not None:
            route = Route(self._functions.first_use(function, missing))
            return Fault(rules.THROUGHOUT, route)
        if fault := self._reached(knowledge, missing, rules.UNGUARDED):
            return fault
        if (function := without_any_fallback(self._graph, knowledge.aware, missing)) is not None:
            route = Route(self._functions.first_use(function, missing))
            return Fault(rules.NO_FALLBACK, route)
        return None

    @property
    def wants_intel(self) -> bool:
        """Whether `main` opens with the check that Intel's compilers add under `-x`."""
        main = self._functions.entries.get(self._main or 0)
        return main is not None and refuses_other_vendors(self._checks, main)

    def _worded(self, rule: rules.Rule, route: Route, missing: Features) -> Finding:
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

    def _is_called_kernel(self, function: int) -> bool:
        """In a large file, a function such as `decode_bmi2` that other code calls directly."""
        graph = self._graph
        if self._functions.is_small or not names_isa(self._name(function)):
            return False
        return bool(graph.users.of(function)) and function not in graph.pointed_to

    def _unchecked(self, missing: Features) -> Fault | None:
        doubt, searched = None, False
        if self.checks_cpu:
            # A JIT compiler, such as the JVM's, reads the features in code that it generates.
            missing -= _SYSTEM
        # A library may leave the check to its callers.
        is_library = self._image.entry is None and not len(self._image.modules)
        if is_library and (
            found := self._reached(no_knowledge(self._graph), missing, rules.UNCHECKED)
        ):
            return found
        for function in self._functions.needing(missing):
            instruction = self._run_by(function, missing)
            if instruction is None:
                rule = rules.MAYBE_DATA
                instruction = self._functions.first_use(function, missing)
            elif self._is_called_kernel(function):
                # Its callers may pick it by a flag that nothing sets, or that comes from outside.
                if not searched and (
                    fault := self._reached(guessed(self._checks, []), missing, rules.UNGUARDED)
                ):
                    return fault
                rule, searched = rules.UNCLEAR_GUARD, True
            else:
                return Fault(rules.UNCHECKED, Route(instruction))
            doubt = doubt or Fault(rule, Route(instruction))
        return doubt

    def _name(self, function: int) -> str:
        return function_name(self._image, int(self._functions.starts[function]))

    @cached_property
    def _interface(self) -> Array:
        """The exports that anyone may call."""
        exports = self._graph.numbers(self._image.exports)
        # An export that the file itself uses is judged by that use.
        return distinct(
            exports[~self._graph.referenced[exports]],
            np.array(python_methods(self._graph), np.int64),
        )

    @cached_property
    def _exports_kernels(self) -> bool:
        exports = self._graph.numbers(self._image.exports)
        sample = exports[:: len(exports) // _SURVEY // 4 + 1].tolist()
        return sum(names_isa(self._name(function)) for function in sample) >= _MANY_KERNELS

    @cached_property
    def _is_asked_first(self) -> bool:
        asked = heuristics.features("asked-first")
        exports = self._graph.numbers(self._image.exports).tolist()
        return self.checks_cpu and any(self._name(function) in asked for function in exports)

    def _routes(self, knowledge: Knowledge, missing: Features) -> Iterator[Route]:
        startup, roots = self._graph.numbers(self._startup), self._interface
        if not knowledge.picks:
            # Whatever calls through a table, it is not the CPU that picks the entry.
            roots = distinct(roots, self._graph.tabled)
        return unguarded_routes(self._graph, knowledge, missing, startup, roots)

    def _doubt(self, route: Route, knowledge: Knowledge) -> rules.Rule | None:
        """Why a route that no guard bars may still be sound."""
        names = [function_name(self._image, address) for address in route.through]
        if route.through[0] not in self._startup:
            is_kernel = names_isa(names[0]) or is_called_after_check(names[0])
            is_kernel |= self.checks_cpu and self._exports_kernels
            needed = self._functions.needs(self._functions.entries[route.through[-1]])
            if is_kernel or (_CIPHERS | _SYSTEM) & needed:
                return rules.CALLER_CHECKS
        if not knowledge.guards or knowledge.aware[self._graph.numbers(list(route.through))].any():
            return None
        # A function named for its instructions suggests a check that the trace lost sight of.
        has_check = self._checks.imports or next(self._checks.readers(), None) is not None
        return rules.UNCLEAR_GUARD if has_check and any(map(names_isa, names)) else None

    def _reached(self, knowledge: Knowledge, missing: Features, rule: rules.Rule) -> Fault | None:
        doubt, is_checked = None, rule is not rules.UNCHECKED
        for route in self._routes(knowledge, missing - _SYSTEM if is_checked else missing):
            if is_checked and is_called_after_check(function_name(self._image, route.through[0])):
                continue
            if (lesser := self._doubt(route, knowledge)) is None:
                return Fault(rule, route)
            doubt = doubt or Fault(lesser, route)
        return doubt

    @cached_property
    def _undecodable(self) -> Finding | None:
        functions = self._functions
        first = next(functions.needing(_UNDECODABLE), None)
        if first is None:
            return None
        if not self.checks_cpu:
            return unreadable_finding(self._image, functions.first_use(first, _UNDECODABLE).ip)
        route = next(self._routes(guessed(self._checks, self._checks.imports), _UNDECODABLE), None)
        return route and unreadable_finding(self._image, route.instruction.ip)

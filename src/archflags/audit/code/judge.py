"""The rules that turn a file's code into a finding, from the most certain to the least."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
from iced_x86 import Instruction, Mnemonic

from archflags.audit.code import rules
from archflags.audit.code.checks import Checks
from archflags.audit.code.cpuid import CPU_MODEL
from archflags.audit.code.exposure import Route
from archflags.audit.code.flow import read_flow
from archflags.audit.code.functions import Functions, Spans
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import names_isa, without_isa
from archflags.audit.code.image import Image
from archflags.audit.code.knowledge import Knowledge, guessed, no_knowledge, on_heap, traced
from archflags.audit.code.opcodes import CPUID, UNDECODABLE, needs
from archflags.audit.code.reach import SYSTEM, Fault, Reach
from archflags.audit.code.rehearsal import Rehearsals
from archflags.audit.code.startup import certain_route, find_main
from archflags.audit.code.vendor import demanded_of_intel
from archflags.audit.code.whole_file import built_throughout, misnamed, without_any_fallback
from archflags.audit.code.wording import function_name, instruction_finding, unreadable_finding
from archflags.audit.model import UNKNOWN, Finding
from archflags.binary.arrays import Array
from archflags.isa.features import ALWAYS, FEATURES, Features, closure
from archflags.text import grouped

#: How many functions are decoded to see what else a failing file needs.
_SURVEY = 64
_BMI = frozenset({"bmi", "bmi2", "lzcnt"})
_UNDECODABLE, _EVERYTHING = frozenset({UNDECODABLE}), frozenset(FEATURES)
#: AVX and AVX-512, each with all that builds on it. A check for an unrelated feature, such as
#: zstd's for BMI2, guards none of them.
_FAMILIES = [
    frozenset(name for name in FEATURES if first in closure([name])) for first in ("avx", "avx512f")
]


class Judge:
    def __init__(self, image: Image, trusted: Spans = ()) -> None:
        self._image, self._functions = image, Functions(image, trusted)
        self._graph = CallGraph(self._functions)
        self._main = find_main(self._graph)
        self._startup = [*image.startup, *filter(None, [image.entry, self._main])]
        self._checks = Checks(self._graph, self._main)
        self._reach = Reach(self._checks, self._startup)
        self._no_knowledge = no_knowledge(self._graph)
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
        if not self._findings[key] and (fault := self._misguarded(features, missing)):
            return self._worded(*fault, missing)
        return self._findings[key] or self._undecodable

    def _misguarded(self, cpu: Features, missing: Features) -> Fault | None:
        """Each way to a missing instruction has a guard. But is it one that stops this CPU?"""
        checks, reach, is_small = self._checks, self._reach, self._functions.is_small
        found = []
        if checks.can_see(cpu - ALWAYS) and self._rehearsals:
            knowledge, passed = self._traced or self._guessed, self._rehearsals.passed_by(cpu)
            found.append(reach.fault(knowledge, missing, rules.PASSED_CHECK, passed))
        if checks.can_see(_EVERYTHING - cpu) and not self._traced:
            unasked = (one for one in _FAMILIES if not checks.can_see(closure(one) - cpu))
            if unseen := missing & frozenset().union(*unasked):
                found.append(reach.fault(self._no_knowledge, unseen, rules.WRONG_CHECK))
            if is_small and self._on_heap:
                found.append(reach.fault(self._on_heap, missing, rules.OTHER_FLAG))
        if (kernel := misnamed(self._graph, cpu, missing)) is not None:
            found.append(Fault(rules.MISNAMED, Route(self._functions.first_use(kernel, missing))))
        return min(filter(None, found), key=lambda one: one.rule.verdict == UNKNOWN, default=None)

    @cached_property
    def _rehearsals(self) -> Rehearsals | None:
        graph, readers = self._graph, set(self._checks.readers())
        if not (self._traced or self._functions.is_small):
            # Here more would double the time. `__builtin_cpu_supports` has such a constructor.
            first = readers.intersection(graph.numbers(self._image.startup).tolist())
            readers &= first.union(*map(graph.uses.of, first))
        if not (readers or CPU_MODEL in self._image.imports.values()):
            return None
        return Rehearsals(self._checks, (self._traced or self._guessed).aware, readers)

    def _judge(self, missing: Features, is_seen: bool) -> Fault | None:
        """`is_seen` says that some check in the file can tell this CPU from a better one."""
        if route := certain_route(self._graph, missing, self._startup):
            return Fault(rules.AT_START, route)
        if is_seen:
            fault = self._checked(missing, self._traced or self._guessed, rules.UNGUARDED)
        elif self._checks.can_see(_EVERYTHING):
            fault = self._checked(missing, self._no_knowledge, rules.WRONG_CHECK)
        else:
            fault = self._unchecked(missing)
        if fault is None or fault.rule.verdict == UNKNOWN:
            return fault
        if self._checks.hints:
            hoped = guessed(self._checks, self._checks.imports + self._checks.hints)
            hinted = self._checked(missing, hoped, rules.UNGUARDED)
            if hinted is None or hinted.rule.verdict == UNKNOWN:
                return fault._replace(rule=rules.ONLY_HINTED)
        return fault._replace(rule=rules.ASKED_FIRST) if self._image.is_asked_first else fault

    @cached_property
    def _outermost(self) -> Array:
        own = self._graph.numbers([*self._startup, *self._image.shutdown])
        return np.append(own, self._reach.methods)

    @cached_property
    def _traced(self) -> Knowledge | None:
        return traced(self._checks, self._outermost)

    @cached_property
    def _on_heap(self) -> Knowledge | None:
        heap = on_heap(self._checks, self._outermost)
        return heap and replace(self._guessed, heap=heap)

    @cached_property
    def _guessed(self) -> Knowledge:
        return guessed(self._checks, self._checks.imports)

    def _checked(self, missing: Features, knowledge: Knowledge, rule: rules.Rule) -> Fault | None:
        if (function := built_throughout(self._graph, knowledge.aware, missing)) is not None:
            route = Route(self._functions.first_use(function, missing))
            return Fault(rules.THROUGHOUT, route)
        if fault := self._reach.fault(knowledge, missing, rule):
            return fault
        if (function := without_any_fallback(self._graph, knowledge.aware, missing)) is not None:
            route = Route(self._functions.first_use(function, missing))
            return Fault(rules.NO_FALLBACK, route)
        return None

    @property
    def demands(self) -> Features | None:
        """For a program that only starts on Intel's CPUs, the features that it also insists on."""
        main = self._functions.entries.get(self._main or 0)
        return None if main is None else demanded_of_intel(self._checks, main)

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
        functions, graph = self._functions, self._graph
        if functions.is_small or not graph.users.of(function) or function in graph.pointed_to:
            return False
        if names_isa(function_name(self._image, int(functions.starts[function]))):
            return True
        # Databases embed zstd with its check taken out, and with its BMI2 twins left in.
        if functions.needs(function) - _BMI:
            return False
        return all(found.mnemonic != Mnemonic.MULX for found in functions.decode(function))

    @cached_property
    def _variants(self) -> dict[str, list[int]]:
        """In a small file, the functions that are named for an instruction set, by their stem."""
        starts = self._functions.starts.tolist() if self._functions.is_small else []
        names = [function_name(self._image, start) for start in starts]
        named = (function for function, name in enumerate(names) if names_isa(name))
        return grouped(named, lambda function: without_isa(names[function]))

    def _has_lesser_variant(self, function: int, missing: Features) -> bool:
        """`dot_avx2` beside a `dot_sse2` that runs: something picks, perhaps in Python."""
        name = function_name(self._image, int(self._functions.starts[function]))
        twins = self._variants.get(without_isa(name), []) if names_isa(name) else []
        return any(missing.isdisjoint(self._functions.needs(twin)) for twin in twins)

    def _unchecked(self, missing: Features) -> Fault | None:
        doubt, searched = None, False
        if self.checks_cpu:
            # A JIT compiler, such as the JVM's, reads the features in code that it generates.
            missing -= SYSTEM
        # A library may leave the check to its callers.
        is_library = self._image.entry is None and not len(self._image.modules)
        if is_library and (
            found := self._reach.fault(self._no_knowledge, missing, rules.UNCHECKED)
        ):
            return found
        for function in self._functions.needing(missing):
            instruction = self._run_by(function, missing)
            if instruction is None:
                rule = rules.MAYBE_DATA
                instruction = self._functions.first_use(function, missing)
            elif self._has_lesser_variant(function, missing):
                rule = rules.UNCLEAR_GUARD
            elif self._is_called_kernel(function):
                # Its callers may pick it by a flag that nothing sets, or that comes from outside.
                if not searched and (
                    fault := self._reach.fault(self._guessed, missing, rules.UNGUARDED)
                ):
                    return fault
                rule, searched = rules.UNCLEAR_GUARD, True
            else:
                return Fault(rules.UNCHECKED, Route(instruction))
            doubt = doubt or Fault(rule, Route(instruction))
        return doubt

    @cached_property
    def _undecodable(self) -> Finding | None:
        functions = self._functions
        first = next(functions.needing(_UNDECODABLE), None)
        if first is None:
            return None
        if not self.checks_cpu:
            return unreadable_finding(self._image, functions.first_use(first, _UNDECODABLE).ip)
        route = next(self._reach.routes(self._guessed, _UNDECODABLE), None)
        return route and unreadable_finding(self._image, route.instruction.ip)

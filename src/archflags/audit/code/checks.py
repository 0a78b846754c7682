"""The places where a file can learn what the CPU has."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property, partial

import numpy as np
from iced_x86 import Code

from archflags.audit.code.cpuid import replies
from archflags.audit.code.facts import RECORD_BYTES, Facts, Trace
from archflags.audit.code.flow import read_flow
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import may_tell_of_cpu, tells_of_cpu, threshold
from archflags.audit.code.machine import ARGUMENTS, Pointer, Value
from archflags.audit.code.opcodes import CPUID
from archflags.audit.code.references import ADDRESS, uses_of
from archflags.audit.code.regions import Regions
from archflags.audit.code.tracing import Tracer
from archflags.binary.arrays import Array, distinct, places_in
from archflags.isa.features import FEATURES, Features

_CPUID = frozenset({CPUID})
_DEPTH = threshold("detector-depth")


class Checks:
    def __init__(self, graph: CallGraph, main: int | None) -> None:
        self.graph, self._main = graph, main
        names = graph.image.imports.items()
        #: Those that are known to tell of the CPU, and those that only sound so.
        self.imports = [at for at, name in names if tells_of_cpu(name)]
        self.hints = [at for at, name in names if may_tell_of_cpu(name) and not tells_of_cpu(name)]
        self.regions = cache(lambda function: Regions(read_flow(graph, function, cases=True)))
        self._constants = cache(lambda one: Tracer(graph, Facts(), None).run(self.regions(one)))
        self._replies = cache(lambda function, leaf: replies(self._leaves(function, leaf)))
        self.tested = cache(self._find_tested)
        #: A function's trace while nothing is known of the others.
        self.first_trace = cache(lambda function: self.trace(function, Facts()))

    def trace(self, function: int, facts: Facts) -> Trace:
        reads = CPUID in self.graph.functions.needs(function) and function not in self.of_libc
        known = partial(self._replies, function) if reads else None
        return Tracer(self.graph, facts, known).run(self.regions(function))

    def _leaves(self, function: int, value: Value, depth: int = 0) -> set[int | None]:
        """The numbers that a value may be. A helper gets its leaf from its callers."""
        if isinstance(value, int):
            return {value & 0xFFFFFFFF}
        is_argument = isinstance(value, Pointer) and value.base in ARGUMENTS and not value.offset
        if not is_argument or depth > _DEPTH or function in self.graph.pointed_to:
            return {None}
        assert isinstance(value, Pointer)
        own, found = (int(self.graph.functions.starts[function]), value.base), set[int | None]()
        for caller in self.graph.users.of(function):
            for callee, register, passed in self._constants(caller).passed:
                if (callee, register) == own and None not in found:
                    found |= self._leaves(caller, passed, depth + 1)
        return found or {None}

    def is_followed(self, function: int) -> bool:
        """Whether a trace comes to each of the function's CPUIDs."""
        decoded, met = self.graph.functions.decode(function), self.first_trace(function).cpuids
        return all(one.ip in met for one in decoded if one.code == Code.CPUID)

    def _find_tested(self, function: int) -> Features:
        return frozenset(
            self.first_trace(function).tested if self.is_followed(function) else FEATURES
        )

    @cached_property
    def of_libc(self) -> set[int]:
        """The start-up code of a static C library, whose check serves its own IFUNCs."""
        graph, image = self.graph, self.graph.image
        if image.entry is None or self._main is None or image.imports or not graph.resolvers:
            return set()
        others = graph.numbers([self._main, *image.startup, *graph.resolvers])
        allowed = np.ones(len(graph.functions), bool)
        allowed[others] = False
        depths = graph.uses.depths(graph.numbers([image.entry]), allowed)
        return set(np.flatnonzero((depths >= 0) & (depths <= _DEPTH + 1)).tolist())

    @cached_property
    def libc_variables(self) -> Array:
        """A static C library's copy of CPUID, which is what its resolvers read."""
        graph = self.graph
        users, targets, _ = graph.variable_references
        resolvers = graph.numbers(graph.image.resolvers if self.of_libc else [])
        return distinct(targets[places_in(resolvers, users) >= 0])

    @cached_property
    def libc_getters(self) -> Array:
        """The functions that hand that copy to the program, as for `CPU_FEATURE_ACTIVE`."""
        graph, read = self.graph, np.append(self.libc_variables, 1 << 62)
        users, targets, uses = graph.variable_references
        leads_there = read[read.searchsorted(targets)] - targets < RECORD_BYTES
        is_tiny = graph.functions.sizes[users] <= RECORD_BYTES
        found = distinct(users[leads_there & is_tiny & (uses == ADDRESS)])
        return np.asarray(found[places_in(graph.numbers(graph.image.resolvers), found) < 0])

    @cached_property
    def parsers(self) -> list[int]:
        """The functions that read the flags in /proc/cpuinfo, as Arrow's do."""
        image, functions = self.graph.image, self.graph.functions
        name = image.cpuinfo()
        owners = map(functions.owner, uses_of(image, name).tolist() if name else [])
        return [function for function in owners if function is not None]

    def readers(self) -> Iterator[int]:
        """The functions that look at a feature's bit in what CPUID returns."""
        for function in self.graph.functions.needing(_CPUID):
            if function not in self.of_libc and self.tested(function):
                yield function

    def can_see(self, features: Features) -> bool:
        """Whether any check here can tell that a CPU lacks one of these features."""
        if self.imports or self.graph.resolvers:
            return True
        tested = map(self.tested, self.readers())
        return any(own & features for own in tested) or bool(self.parsers)

    @property
    def may_exist(self) -> bool:
        """The same for any feature, at a glance."""
        if self.imports or self.hints or self.graph.resolvers:
            return True
        return next(self.graph.functions.needing(_CPUID), None) is not None

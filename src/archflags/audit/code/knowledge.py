"""Which code knows what the CPU has, so that its branches may be guards.

Where the answers of the checks stay in registers, variables and the stack, they are followed to
each branch that they decide. Once they reach the heap, that takes a guess.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from iced_x86 import Code, Register

from archflags.audit.code.checks import Checks
from archflags.audit.code.facts import GETTER_BYTES, RECORD_BYTES, Facts, Trace, raise_to
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import threshold
from archflags.audit.code.machine import COMPUTED
from archflags.audit.code.references import ADDRESS, JUMP, LOAD, STORE
from archflags.binary.arrays import Array, distinct, places_in

_DETECTOR_DEPTH = threshold("detector-depth")
_WIDEST_READ = 16
_ACCUMULATOR = (Register.AL, Register.EAX, Register.RAX)
_MOST_STEPS = threshold("traced-instructions")


class Passed(NamedTuple):
    """What one function does on one CPU. All of it goes by the address of an instruction."""

    #: Where each branch that the CPU comes to leads; None if it may go either way.
    ways: dict[int, int | None]
    #: The function whose address is stored, returned or called because the CPU passes a check.
    picks: dict[int, int]
    #: The branches that go one way because it passes a check.
    checks: frozenset[int] = frozenset()


class Heap(NamedTuple):
    """Where the answers were last seen."""

    #: The offsets at which they are stored in records.
    fields: set[int]
    #: The branches that they decide on the way there.
    guards: set[int]


@dataclass(frozen=True, eq=False)
class Knowledge:
    #: Whether each function may know what the CPU has.
    aware: Array
    #: For each function that was traced, the branches that the CPU decides. None for a guess.
    guards: Mapping[int, set[int]] | None = None
    #: The CPU may decide which entry of a table gets called.
    picks: bool = True
    #: The variables, in order, that code which was not traced may get an answer from.
    variables: Array = field(default_factory=lambda: np.empty(0, np.int64))
    #: Without it, a guess takes any field of any record for a flag of the CPU.
    heap: Heap | None = None


class PassedIn(NamedTuple):
    """What one CPU does."""

    #: By the function's number.
    function: Callable[[int], Passed]
    #: Whether each function is close enough to CPUID for that to be worth asking in any file.
    askers: Array


def no_knowledge(graph: CallGraph) -> Knowledge:
    return Knowledge(np.zeros(len(graph.functions), bool), {}, picks=False)


def readers_of(graph: CallGraph, variables: Array) -> Array:
    users, targets, _ = graph.variable_references
    places = np.searchsorted(variables, targets, "right") - 1
    readers = np.zeros(len(graph.functions), bool)
    readers[users[targets - np.append(variables, -RECORD_BYTES)[places] < RECORD_BYTES]] = True
    return readers


def variables_of(graph: CallGraph, detectors: Array) -> Array:
    image, (users, targets, uses) = graph.image, graph.variable_references
    own = detectors[users] & (targets < image.first_import)
    targets, uses = targets[own], uses[own]
    # A library reaches its exported variables through the global offset table.
    exported = places_in(distinct(image.through_slots(image.got)), targets) >= 0
    return distinct(targets[(uses == STORE) | (uses == ADDRESS) | exported])


def guessed(checks: Checks, imports: list[int]) -> Knowledge:
    """A function is aware if it reads CPUID, calls a detector, or reads what a detector wrote."""
    graph = checks.graph
    users, used, uses = graph.code_references
    resolvers = graph.numbers(graph.image.resolvers)
    # A call through an IFUNC tells the caller nothing.
    calls = (uses <= JUMP) & (places_in(resolvers, used) < 0)
    callers, callees = users[calls], used[calls]
    aware = readers_of(graph, np.array(sorted(imports), np.int64))
    sources = [*checks.readers(), *checks.parsers]
    aware[sources] = True
    aware[checks.libc_getters] = True
    detectors = aware.copy()
    for _ in range(_DETECTOR_DEPTH):
        detectors |= aware & (graph.functions.sizes <= GETTER_BYTES)
        detectors[callers[detectors[callees]]] = True
        detectors[list(checks.of_libc)] = detectors[resolvers] = False
        detectors[sources] = True
        aware |= readers_of(graph, variables_of(graph, detectors))
    aware[callers[detectors[callees]]] = True
    aware[resolvers] = True
    aware |= detectors | readers_of(graph, checks.libc_variables)
    # Such a function may also hand an answer on, to a caller or a callee that stores it.
    near = aware.copy()
    near[callers[aware[callees]]] = near[callees[aware[callers]]] = True
    near[list(checks.of_libc)] = False
    return Knowledge(aware, variables=distinct(variables_of(graph, near), checks.libc_variables))


class _Pursuit:
    """Traces each function that gets to see an answer, until no more do."""

    def __init__(self, checks: Checks, outermost: Array) -> None:
        self._checks, self._graph = checks, checks.graph
        self._resolvers = set(self._graph.numbers(self._graph.image.resolvers).tolist())
        self._outermost = set(outermost.tolist())
        self._facts, self._pending, self._steps = Facts(), set[int](), 0
        image, (_, targets, uses) = self._graph.image, self._graph.variable_references
        #: The variables whose address the code takes.
        self._taken = distinct(
            np.array([-RECORD_BYTES]), targets[uses == ADDRESS], image.through_slots(image.got)
        )
        self.traces: dict[int, Trace] = {}

    def _revisit(self, functions: Iterable[int]) -> None:
        self._pending |= set(functions) - self._checks.of_libc

    def _learn_variables(self, variables: Mapping[int, int], records: set[int]) -> bool:
        """Whether we can find all who read them."""
        facts, image = self._facts, self._graph.image
        new = [at for at, grade in variables.items() if raise_to(facts.variables, at, grade)]
        if not new and records <= facts.records:
            return True
        users, targets, _ = self._graph.variable_references
        ordered = np.array(sorted(new), np.int64)
        # A field is also read through the address of its record, which is the last one before it.
        starts = self._taken[self._taken.searchsorted(ordered, "right") - 1]
        records = (records | set(starts[ordered - starts < RECORD_BYTES].tolist())) - facts.records
        facts.records |= records
        places = distinct(ordered, np.array(list(records), np.int64))
        after = np.append(places, 1 << 62)[places.searchsorted(targets)]
        self._revisit(users[after - targets < _WIDEST_READ].tolist())
        tabled = image.pointers[places_in(image.got, image.slots) < 0]
        return not (places_in(places, tabled) >= 0).any()

    def _only_reports(self, function: int) -> bool:
        """A `printf` or an error's handler shows what it is given, and decides nothing."""
        blocks = list(self._checks.regions(function).blocks.values())
        if len(blocks) <= 2 and not any(block.leaves for block in blocks):
            return True
        # The callers of a variadic function say in AL how many vector registers they pass.
        opening = blocks[0].instructions
        firsts = (one for one in opening if one.is_call_near or one.op0_register in _ACCUMULATOR)
        return any(one.code == Code.TEST_RM8_R8 for one in islice(firsts, 1))

    def _pass_on(self, trace: Trace) -> None:
        functions = self._graph.functions
        # A constant is followed only into a function that is small enough to just set a level.
        for table, largest in ((trace.facts.arguments, np.inf), (trace.constants, GETTER_BYTES)):
            for start, grades in table.items():
                callee = functions.entries.get(start)
                if callee is None or callee in self._resolvers or functions.sizes[callee] > largest:
                    continue
                known = self._facts.arguments[start]
                raised = [raise_to(known, *one) for one in grades.items()]
                if any(raised) and not self._only_reports(callee):
                    self._revisit([callee])

    def _hand_back(self, function: int, trace: Trace) -> bool:
        """Whether we can find all who get the function's results."""
        for start, grades in trace.facts.results.items():
            known = self._facts.results.setdefault(start, {})
            if any([raise_to(known, *one) for one in grades.items()]):  # noqa: C419
                self._revisit(self._graph.users.of(function))
                if function not in self._outermost and self._has_unknown_callers(function):
                    return False
        return True

    def _has_unknown_callers(self, function: int) -> bool:
        """Whether its address is taken, other than from the global offset table to call it."""
        graph = self._graph
        if function not in graph.pointed_to:
            return False
        users, used, uses = graph.code_references
        if function in graph.tabled or (uses[used == function] == ADDRESS).any():
            return True
        start, loaders = (
            graph.functions.starts[function],
            users[(used == function) & (uses == LOAD)],
        )
        flows = (self._checks.regions(user).blocks.values() for user in distinct(loaders).tolist())
        return not all(any(start in block.calls.values() for block in flow) for flow in flows)

    def run(self, *, to_heap: bool = False) -> bool:
        """Whether every answer could be followed to its end, or else `to_heap`."""
        checks, facts = self._checks, self._facts
        readers = list(checks.readers())
        if checks.parsers or not all(map(checks.is_followed, readers)):
            return False
        fields = [at + byte for at in checks.imports for byte in range(RECORD_BYTES)]
        self._learn_variables(dict.fromkeys(fields, COMPUTED), set(checks.imports))
        getters = self._graph.functions.starts[checks.libc_getters].tolist()
        facts.results = {at: {Register.RAX: COMPUTED} for at in (*checks.imports, *getters)}
        self._revisit(self._graph.users.of_all(checks.libc_getters).tolist())
        if not all(self._take(one, checks.first_trace(one), to_heap) for one in readers):
            return False
        while self._pending:
            # The long functions wait, so that they are traced again for many facts at once.
            function = min(self._pending, key=self._graph.functions.sizes.__getitem__)
            self._pending.remove(function)
            if function in self._resolvers and function not in readers:
                continue
            if self._steps + self._graph.functions.sizes[function] // 4 > _MOST_STEPS:
                return False
            if not self._take(function, checks.trace(function, facts), to_heap):
                return False
        return True

    def _take(self, function: int, trace: Trace, to_heap: bool) -> bool:
        """Learn from a trace, and say whether all that it hands on stays in sight."""
        self.traces[function] = trace
        self._steps += trace.steps
        self._pass_on(trace)
        if trace.escapes or (trace.fields and not to_heap):
            return False
        if not self._learn_variables(trace.facts.variables, trace.facts.records):
            return False
        return function in self._resolvers or self._hand_back(function, trace)


def traced(checks: Checks, outermost: Array) -> Knowledge | None:
    """None if an answer gets out of sight. Only other files call the `outermost` functions."""
    graph, pursuit = checks.graph, _Pursuit(checks, outermost)
    if not pursuit.run():
        return None
    aware = readers_of(graph, checks.libc_variables)
    aware[[function for function, trace in pursuit.traces.items() if trace.knows]] = True
    aware[graph.numbers(graph.image.resolvers)] = True
    guards = {function: trace.guards for function, trace in pursuit.traces.items()}
    picks = any(trace.picks for trace in pursuit.traces.values())
    return Knowledge(aware, guards, picks, checks.libc_variables)


def on_heap(checks: Checks, outermost: Array) -> Heap | None:
    """None if an answer also gets out of sight in some other way."""
    pursuit = _Pursuit(checks, outermost)
    if not pursuit.run(to_heap=True):
        return None
    traces = pursuit.traces.values()
    return Heap(
        {at for one in traces for at in one.fields}, {at for one in traces for at in one.guards}
    )

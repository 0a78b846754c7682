"""Which checks a CPU passes: the checking code is run on paper, with that CPU's answers to CPUID.

It is run for a plain x86-64 CPU too, and only what differs counts. So nothing is concluded from a
flag that is wrong only because we did not run the code that sets it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import cache, cached_property

import numpy as np
from iced_x86 import FlowControl, Instruction, Mnemonic, OpKind, Register

from archflags.audit.code.checks import Checks
from archflags.audit.code.cpuid import (
    CPU_MODEL,
    REGISTERS,
    answer,
    cpu_model_features,
    enabled_state,
)
from archflags.audit.code.execution import (
    UNKNOWN,
    Bits,
    Memory,
    State,
    Step,
    move_stack,
    operand,
    step_for,
)
from archflags.audit.code.facts import GETTER_BYTES, RECORD_BYTES
from archflags.audit.code.flow import Block
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import threshold
from archflags.audit.code.knowledge import Passed, PassedIn, readers_of, variables_of
from archflags.audit.code.machine import ARGUMENTS, CLOBBERED
from archflags.audit.code.references import STORE
from archflags.binary.arrays import Array, distinct
from archflags.isa.features import ALWAYS, Features

_DETECTOR_DEPTH = threshold("detector-depth")
_MOST_STEPS, _MOST_IN_A_RUN = threshold("rehearsed-instructions"), threshold("rehearsed-in-a-run")
_DEEPEST_CALL, _FEW_CALLERS = 8, 4
#: Above every address of a file and its imports.
_STACK, _STACK_END = 3 << 61, 1 << 62
_VOLATILE = (*CLOBBERED, *range(int(Register.ZMM0), int(Register.ZMM16)))
_FORGOTTEN: dict[Hashable, Bits] = {"flags": UNKNOWN, **{-int(one): UNKNOWN for one in _VOLATILE}}
#: Where the feature bits lie in `__cpu_model`.
_MODEL_FEATURES = 12
#: References tell where a store starts, and not how wide it is.
_FLAG_BYTES = 4


class _TooLongError(Exception):
    pass


def _merged(states: list[State]) -> State:
    for state in states[1:]:
        states[0].merge(state)
    return states[0]


def _detectors(graph: CallGraph, readers: list[int]) -> dict[int, None]:
    """The functions that read CPUID, and those just above them, innermost first."""
    found = dict.fromkeys(readers)
    for _ in range(_DETECTOR_DEPTH):
        found |= dict.fromkeys(graph.users.of_all(np.array(list(found), np.int64)).tolist())
    return found


class Rehearsals:
    """What the runs for all CPUs share."""

    def __init__(self, checks: Checks, aware: Array, readers: set[int]) -> None:
        """Only what follows from these `readers` of CPUID gets known."""
        graph = checks.graph
        self.checks, self.graph, self.aware = checks, graph, aware
        self.steps, self.initial = cache(self._steps), cache(self._initial)
        self.models = [at for at, name in graph.image.imports.items() if name == CPU_MODEL]
        self.detectors = _detectors(graph, sorted(readers))
        self._askers = np.isin(np.arange(len(aware)), list(self.detectors))
        self._askers |= readers_of(
            graph,
            distinct(variables_of(graph, self._askers & aware), np.array(self.models, np.int64)),
        )
        users, targets, uses = graph.variable_references
        self._storers, self._stored = users[uses == STORE], targets[uses == STORE]
        # A reader that another one calls may need the registers that this one has read.
        helpers = {one for one in readers if not readers.isdisjoint(graph.users.of(one))}
        #: Those that may leave an answer in a variable, in the order to run them in.
        self.setters = dict.fromkeys(
            one for one in (*self.detectors, *self._passing_on()) if one not in helpers
        )
        self._set_elsewhere = distinct(
            self._stored[~np.isin(self._storers, [*self.setters, *helpers])]
        )

    def _passing_on(self) -> list[int]:
        """The functions that may set a variable by what a detector has set, shortest first."""
        graph, is_near = self.graph, self._askers.copy()
        is_near[graph.users.of_all(np.flatnonzero(is_near))] = True
        is_near[list(self.checks.of_libc)] = False
        found = distinct(self._storers[(is_near & self.aware)[self._storers]])
        return sorted(found.tolist(), key=graph.functions.sizes.__getitem__)

    def stored_by(self, function: int) -> list[int]:
        """The first bytes of each variable that it sets."""
        starts = self._stored[self._storers == function].tolist()
        return [at for start in starts for at in range(start, start + _FLAG_BYTES)]

    def _steps(self, function: int, address: int) -> list[tuple[Instruction, Step | None]]:
        """Without a step for what `_Run` does itself."""
        own = (Mnemonic.CPUID, Mnemonic.XGETBV)
        return [
            (one, None if one.flow_control or one.mnemonic in own else step_for(one))
            for one in self.checks.regions(function).blocks[address].instructions
        ]

    def _initial(self, address: int) -> Bits:
        """A byte as the file is loaded, unless code that knows nothing of the CPU may change it."""
        if address >= _STACK_END:
            return UNKNOWN
        stored = self._set_elsewhere[: self._set_elsewhere.searchsorted(address, "right")][-1:]
        if len(stored) and address // _FLAG_BYTES == stored[0] // _FLAG_BYTES:
            return UNKNOWN
        pointer = self.graph.image.pointer_at(address & -8)
        byte = self.graph.image.data(address) if pointer is None else pointer >> address % 8 * 8
        return UNKNOWN if byte is None else (byte & 255, 255)

    @cached_property
    def _plain(self) -> _Process:
        return _Process(self, ALWAYS)

    def passed_by(self, cpu: Features) -> PassedIn:
        host = _Process(self, cpu)

        def passed(function: int) -> Passed:
            own, plain = host.outcome(function), self._plain.outcome(function)
            picks = {at: to for at, to in own.picks.items() if to not in plain.picks.values()}
            checks = (at for at, way in own.ways.items() if way not in (None, plain.ways.get(at)))
            return Passed(own.ways, picks, frozenset(checks))

        return PassedIn(passed, self._askers)


class _Process:
    """The file as loaded on one CPU."""

    def __init__(self, shared: Rehearsals, cpu: Features) -> None:
        self.shared, self.cpu, self.budget = shared, cpu, _MOST_STEPS
        self._variables: dict[int, Bits] = {}
        self._outcomes: dict[int, Passed] = {}
        #: For each function that was run to its end, what it hands to each callee.
        self._handed: dict[int, dict[int, State]] = {}
        for model in shared.models:
            flags = cpu_model_features(cpu).to_bytes(4, "little")
            self._variables |= {at: (x, 255) for at, x in enumerate(flags, model + _MODEL_FEATURES)}

    def _byte(self, address: int) -> Bits:
        return self._variables.get(address) or self.shared.initial(address)

    def _on_entry(self, function: int, height: int) -> State:
        """With the arguments that all of its callers agree on, if they are few and know the CPU."""
        shared, state = self.shared, State({}, self._byte)
        is_outermost = function in shared.setters or height >= _DETECTOR_DEPTH
        callers = [] if is_outermost else shared.graph.users.of(function)
        if len(callers) <= _FEW_CALLERS and shared.aware[callers].all():
            for caller in callers:
                self.outcome(caller, height + 1)
            if all(caller in self._handed for caller in callers):
                start = int(shared.graph.functions.starts[function])
                handed = (self._handed[caller].get(start) for caller in callers)
                state = _merged([one.copy() for one in handed if one] or [state])
        state.put(Register.RSP, _STACK)
        return state

    def _run(self, function: int, height: int = 0) -> None:
        # This stands if the run takes too long, and ends a climb through recursive callers.
        self._outcomes[function] = Passed({}, {})
        state, run = self._on_entry(function, height), _Run(self)
        try:
            exits = run.through(function, state, 0)
        except _TooLongError:
            if function in self.shared.setters:
                self._variables |= dict.fromkeys(self.shared.stored_by(function), UNKNOWN)
            return
        self._handed[function] = run.handed
        written = defaultdict[Hashable, set[Bits]](set)
        for _, last in exits:
            for place, bits in last.places.items():
                written[place].add(bits)
        agreed = {place: min(found) for place, found in written.items() if len(found) == 1}
        if function in self.shared.setters:
            for place in written:
                if isinstance(place, int) and 0 < place < _STACK_END:
                    self._variables[place] = agreed.get(place, UNKNOWN)
        pointers = [value for place, (value, _) in agreed.items() if isinstance(place, tuple)]
        self._outcomes[function] = run.outcome(exits, pointers)

    def outcome(self, function: int, height: int = 0) -> Passed:
        """`height` counts the callers that were climbed to get to it."""
        if not self._outcomes:
            for setter in self.shared.setters:
                self._run(setter)
            self.budget = _MOST_STEPS
        if function not in self._outcomes:
            self._run(function, height)
        return self._outcomes[function]


class _Run:
    """Every way through one function that the known values leave open."""

    def __init__(self, process: _Process) -> None:
        self._process, self._shared, self._graph = process, process.shared, process.shared.graph
        self._least_budget = max(process.budget - _MOST_IN_A_RUN, 0)
        #: Where each of the function's own branches, and its calls through a pointer, were led.
        self._ways = defaultdict[int, set[int]](set)
        self._calls = defaultdict[int, set[int | None]](set)
        #: The instruction that last stored each function's address.
        self._stores: dict[int, int] = {}
        #: The arguments of each callee, but for places on the stack.
        self.handed: dict[int, State] = {}

    def outcome(self, exits: list[tuple[int, State]], pointers: list[int]) -> Passed:
        entries = self._graph.functions.entries
        picks = {at: to.pop() for at, to in self._calls.items() if len(to) == 1}
        picks |= {self._stores[to]: to for to in pointers if to in self._stores}
        results = {state.number(Register.RAX) for _, state in exits}
        # Where an address is stored or called, RAX may just be left with one that lost.
        if len(results) == 1 and not (self._calls or self._stores):
            picks |= dict.fromkeys((at for at, _ in exits), results.pop())
        return Passed(
            {at: to.pop() if len(to) == 1 else None for at, to in self._ways.items()},
            {at: to for at, to in picks.items() if to is not None and to in entries},
        )

    def through(self, function: int, state: State, depth: int) -> list[tuple[int, State]]:
        """The state at each return. A loop runs as on the CPU, until a branch may go either way."""
        blocks = self._shared.checks.regions(function).blocks
        pending, forks, exits = {next(iter(blocks)): [state]}, dict[int, State](), []
        while pending:
            address = min(pending)
            block, states = blocks[address], pending.pop(address)
            end = block.instructions[-1].ip if block.instructions else address
            # Kept apart, the ways out show what one of them alone has set.
            for state in [_merged(states)] if block.successors else states:
                ways = self._block(function, address, block, state, depth)
                if ways == () and block.leaves:
                    exits.append((end, state))
                if ways and len(block.successors) > 1 and not depth:
                    self._ways[end].update(ways)
                if ways and len(ways) == 1:
                    pending.setdefault(ways[0], []).append(state)
                elif ways and (
                    forks.setdefault(address, state) is state or forks[address].merge(state)
                ):
                    self._spend(len(ways) * len(state.places) // RECORD_BYTES)
                    for way in ways:
                        pending.setdefault(way, []).append(forks[address].copy())
        return exits

    def _spend(self, steps: int) -> None:
        self._process.budget -= steps
        if self._process.budget < self._least_budget:
            raise _TooLongError

    def _block(
        self, function: int, address: int, block: Block, state: State, depth: int
    ) -> tuple[int, ...] | None:
        """The successors that it may go on to; None if it calls what never returns."""
        self._spend(len(block.instructions) + 1)
        for found, step in self._shared.steps(function, address):
            kind = found.flow_control
            if step:
                if (
                    not depth
                    and found.op0_kind == OpKind.MEMORY
                    and found.op1_kind != OpKind.MEMORY
                ):
                    self._note_store(found, state)
                step(state)
            elif kind == FlowControl.NEXT:
                self._ask(found, state)
            elif kind == FlowControl.CONDITIONAL_BRANCH:
                holds = state.holds(found.condition_code) if found.is_jcc_short_or_near else None
                return block.successors if holds is None else (block.successors[not holds],)
            elif kind in (FlowControl.CALL, FlowControl.INDIRECT_CALL, FlowControl.INDIRECT_BRANCH):
                callee = block.calls.get(found.ip)
                if callee is None and kind != FlowControl.CALL:
                    target, known = operand(found, 0).read(state)
                    callee = target if known == -1 else None
                    if kind == FlowControl.INDIRECT_BRANCH and block.successors:
                        return (target,) if callee in block.successors else block.successors
                    self._calls[found.ip].update(() if depth else [callee])
                if not self._call(callee, state, depth):
                    return None
        for callee in () if block.instructions else block.calls.values():
            if not self._call(callee, state, depth):
                return None
        return block.successors

    def _note_store(self, found: Instruction, state: State) -> None:
        """A pointer outside the stack goes by its address, or else by its offset in a record."""
        target = operand(found, 0)
        if not isinstance(target, Memory) or target.width < 64 or found.op_count != 2:
            return
        if found.mnemonic in (Mnemonic.CMP, Mnemonic.TEST):
            return
        start, (value, _) = (
            target.address(state) or target.displacement,
            operand(found, 1).read(state),
        )
        for offset in range(0, target.width // 8, 8) if start < _STACK_END else ():
            word = value >> 8 * offset & (1 << 64) - 1
            state.places["pointer", start + offset] = word, -1
            if word in self._graph.functions.entries:
                self._stores[word] = found.ip

    def _ask(self, found: Instruction, state: State) -> None:
        cpu, half = self._process.cpu, (1 << 32) - 1
        if found.mnemonic == Mnemonic.XGETBV:
            state.put(Register.RAX, enabled_state(cpu))
            state.put(Register.RDX, 0)
            return
        told = answer(cpu, state.number(Register.RAX, half), state.number(Register.RCX, half))
        for name, register in REGISTERS.items():
            state.put(register, told.get(name))

    def _may_tell(self, function: int, state: State) -> bool:
        """Whether a callee may know the CPU, or be a small helper that is handed what we know."""
        if function in self._shared.detectors:
            return True
        is_handed = any(state.places.get(-int(one), UNKNOWN)[1] & 1 for one in ARGUMENTS[:2])
        is_small = self._graph.functions.sizes[function] <= 2 * GETTER_BYTES
        return bool(is_small and (is_handed or self._shared.aware[function]))

    def _call(self, callee: int | None, state: State, depth: int) -> bool:
        """Whether it may return."""
        graph, top = self._graph, state.number(Register.RSP)
        if callee and not depth:
            given = ((-int(one), state.places.get(-int(one), UNKNOWN)) for one in ARGUMENTS)
            kept = State({at: bits for at, bits in given if bits[0] < _STACK_END}, state.initial)
            self.handed.setdefault(callee, kept).merge(kept)
        function = None if callee in graph.resolvers else graph.functions.entries.get(callee or 0)
        if function is not None and depth < _DEEPEST_CALL and self._may_tell(function, state):
            move_stack(state, -8)
            exits = [last for _, last in self.through(function, state.copy(), depth + 1)]
            state.places = _merged(exits).places if exits else {}
            for register in ARGUMENTS:
                # What the callee left there must not pass for an argument of the next call.
                if (state.number(register) or 0) >= _STACK_END:
                    state.put(register, None)
            state.put(Register.RSP, top)
            return bool(exits)
        for argument in map(state.number, ARGUMENTS):
            if argument and argument >= _STACK_END:
                state.forget(argument, RECORD_BYTES)
        state.places.update(_FORGOTTEN)
        # A variable that overrides the check is taken to be unset.
        if graph.image.imports.get(callee or 0, "").endswith("getenv"):
            state.put(Register.RAX, 0)
        return True

"""Which of a function's branches may be tests of the CPU, and what they keep a host away from.

A flag can arrive in any function, in a structure or an argument, so a branch may be a guard if it
tests a small integer against a constant. Pointers, sizes, floats and loop counters are no flags.
In a function that knows what the CPU has, more branches may be.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from iced_x86 import ConditionCode, Instruction, MemorySizeExt, Mnemonic, OpKind, RegisterExt

from archflags.audit.code.flow import Flow
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import threshold
from archflags.audit.code.knowledge import Knowledge
from archflags.audit.code.origins import ARGUMENT, KERNEL, STATE, UNRELATED, Origins

_MASKS = {Mnemonic.TEST, Mnemonic.AND, Mnemonic.BT}
_FLOAT_TESTS = {Mnemonic.COMISS, Mnemonic.COMISD, Mnemonic.UCOMISS, Mnemonic.UCOMISD}
_EQUALITY = (ConditionCode.E, ConditionCode.NE)
_HIGHEST_LEVEL, _LOWEST_FLAG = threshold("highest-level"), threshold("lowest-flag")


class _Test(NamedTuple):
    """The instruction that set the condition codes, and the origins of its operands."""

    instruction: Instruction
    origins: set[str | None]

    @property
    def is_narrow(self) -> bool:
        test = self.instruction
        if test.op0_kind == OpKind.REGISTER:
            return RegisterExt.size(test.op0_register) <= 4
        return MemorySizeExt.size(test.memory_size) <= 4

    @property
    def constant(self) -> int | None:
        test = self.instruction
        has_one = test.op_count == 2 and test.op1_kind not in (OpKind.REGISTER, OpKind.MEMORY)
        return test.immediate(1) if has_one else None

    def looks_like_flag(self, branch: Instruction) -> bool:
        test = self.instruction
        if (
            test.op0_kind == test.op1_kind == OpKind.REGISTER
            and test.op0_register == test.op1_register
        ):
            return self.is_narrow and branch.condition_code in _EQUALITY
        compares = test.mnemonic == Mnemonic.CMP and self.constant is not None
        return test.mnemonic in _MASKS or (compares and self.is_narrow)

    def may_guard(self, branch: Instruction, aware: bool, called_from_outside: bool) -> bool:
        mnemonic, constant = self.instruction.mnemonic, self.constant or 0
        if mnemonic in _FLOAT_TESTS or UNRELATED in self.origins:
            return False
        if KERNEL in self.origins:
            # OpenSSL goes on with the kernels that match the one that a check picked earlier.
            return True
        is_count = mnemonic == Mnemonic.CMP and constant > _HIGHEST_LEVEL
        if is_count and STATE not in self.origins:
            return False
        if ARGUMENT not in self.origins:
            return self.looks_like_flag(branch) or (
                aware and (self.is_narrow or STATE in self.origins)
            )
        if called_from_outside:
            # Even such a caller may pass in the CPU's flags.
            one_bit = mnemonic in _MASKS and constant >= _LOWEST_FLAG and constant.bit_count() == 1
            return one_bit or mnemonic == Mnemonic.BT
        return self.looks_like_flag(branch)


def possible_guards(
    graph: CallGraph, knowledge: Knowledge, flow: Flow, *, aware: bool, called_from_outside: bool
) -> set[int]:
    """The blocks that may end in a test of the CPU. Each is judged on the first path to it."""
    guards, seen = set(), set()
    pending: list[tuple[int, Origins, _Test | None]] = [
        (next(iter(flow)), Origins(graph, knowledge), None)
    ]
    while pending:
        address, origins, test = pending.pop()
        if address in seen:
            continue
        seen.add(address)
        block, origins = flow[address], origins.copy()
        for found in block.instructions:
            if found.rflags_modified:
                test = _Test(found, {origins.of(found, 0), origins.of(found, 1)})
            origins.step(found, block.calls.get(found.ip))
        pending += [(successor, origins, test) for successor in block.successors]
        branches = len(block.successors) == 2
        if branches and test and test.may_guard(block.instructions[-1], aware, called_from_outside):
            guards.add(address)
    return guards


def blocks_ending_in(flow: Flow, branches: Container[int]) -> set[int]:
    ends = ((address, block.instructions[-1:]) for address, block in flow.items())
    return {address for address, last in ends if last and last[0].ip in branches}


def _leading_to(
    predecessors: Mapping[int, list[int]], ends: Iterable[int], avoiding: Container[int] = ()
) -> dict[int, int]:
    """The blocks from which a path leads to one of the ends, each with that end."""
    found = {end: end for end in ends if end not in avoiding}
    pending = list(found)
    for address in pending:
        for before in predecessors[address]:
            if before not in found and before not in avoiding:
                found[before] = found[address]
                pending.append(before)
    return found


def forced_goal(flow: Flow, guards: set[int], goals: Iterable[int]) -> int | None:
    """One of the goal blocks, if some input comes to a goal however each guard turns out.

    Think of a game: the host picks the way at each guard, and the input picks it at every other
    branch. The host wins if it can avoid the goals and still get to the function's end.
    """
    predecessors: dict[int, list[int]] = defaultdict(list)
    for address, block in flow.items():
        for successor in block.successors:
            predecessors[successor].append(address)
    # An arm that only aborts is no way out, unless the function never returns anyway.
    exits = [address for address, block in flow.items() if block.leaves]
    exits = exits or [address for address, block in flow.items() if not block.successors] or [*flow]
    entry, pending = next(iter(flow)), list(goals)
    threatened, lost = _leading_to(predecessors, pending), set(pending)
    while pending and entry not in lost:
        for address in pending:
            for before in predecessors[address]:
                has_choice = before in guards and not lost.issuperset(flow[before].successors)
                if before not in lost and not has_choice:
                    lost.add(before)
                    pending.append(before)
        escaping = _leading_to(predecessors, exits, avoiding=lost)
        pending = [
            address for address in threatened if not (address in lost or address in escaping)
        ]
        lost.update(pending)
    return threatened[entry] if entry in lost else None

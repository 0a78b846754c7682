"""Which of a function's branches may be tests of the CPU.

A flag can arrive in any function, in a structure or an argument, so a branch may be a guard if it
tests a small integer against a constant. Pointers, sizes, floats and loop counters are no flags.
In a function that knows what the CPU has, more branches may be.
"""

from __future__ import annotations

from typing import NamedTuple

from iced_x86 import ConditionCode, Instruction, MemorySizeExt, Mnemonic, OpKind, RegisterExt

from archflags.audit.code.flow import Flow
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.origins import ARGUMENT, IMPORT, STATE, Origins

_MASKS = {Mnemonic.TEST, Mnemonic.AND, Mnemonic.BT}
_FLOAT_TESTS = {Mnemonic.COMISS, Mnemonic.COMISD, Mnemonic.UCOMISS, Mnemonic.UCOMISD}
_EQUALITY = (ConditionCode.E, ConditionCode.NE)
#: A level of CPU is a smaller number than the length of a vector, and a loop's remainder lies in
#: lower bits than most of a CPU's flags.
_HIGHEST_LEVEL, _LOWEST_FLAG = 5, 32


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
        if mnemonic in _FLOAT_TESTS or IMPORT in self.origins:
            return False
        if ARGUMENT not in self.origins:
            return self.looks_like_flag(branch) or (
                aware and (self.is_narrow or STATE in self.origins)
            )
        if called_from_outside:
            # Even such a caller may pass in the CPU's flags.
            one_bit = mnemonic in _MASKS and constant >= _LOWEST_FLAG and constant.bit_count() == 1
            return one_bit or mnemonic == Mnemonic.BT
        is_count = mnemonic == Mnemonic.CMP and constant > _HIGHEST_LEVEL
        return not is_count and self.looks_like_flag(branch)


def possible_guards(
    graph: CallGraph, flow: Flow, *, aware: bool, called_from_outside: bool
) -> set[int]:
    """The blocks that may end in a test of the CPU. Each is judged on the first path to it."""
    guards, seen = set(), set()
    pending: list[tuple[int, Origins, _Test | None]] = [(next(iter(flow)), Origins(graph), None)]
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

"""Which of a function's branches may be tests of the CPU.

In a function that knows what the CPU has, any branch may be, unless it tests an argument. In other
functions, a flag can still arrive in a structure or an argument, so a branch may be a guard if it
tests a small integer against a constant. Pointers, sizes, floats and loop counters are no flags.
"""

from __future__ import annotations

from collections.abc import Hashable

from iced_x86 import (
    ConditionCode,
    FlowControl,
    Instruction,
    MemorySizeExt,
    Mnemonic,
    OpKind,
    Register,
    RegisterExt,
)

from archflags.audit.code.flow import Block, Flow
from archflags.audit.code.graph import CallGraph

#: Where a value came from, as far as that rules out CPUID.
_ARGUMENT, _IMPORT = "argument", "import"
_Origins = dict[Hashable, str]

_ARGUMENTS = (Register.RDI, Register.RSI, Register.RDX, Register.RCX, Register.R8, Register.R9)
_CLOBBERED = (*_ARGUMENTS, Register.RAX, Register.R10, Register.R11)
_CPUID_RESULTS = (Register.RAX, Register.RBX, Register.RCX, Register.RDX)
_COPIES = {Mnemonic.MOV, Mnemonic.MOVSXD, Mnemonic.MOVSX, Mnemonic.MOVZX}
_ADJUSTS = {Mnemonic.ADD, Mnemonic.SUB, Mnemonic.SHR, Mnemonic.SAR, Mnemonic.SHL, Mnemonic.AND}
_READS_ONLY = {Mnemonic.CMP, Mnemonic.TEST, Mnemonic.BT, Mnemonic.PUSH}
_MASKS = {Mnemonic.TEST, Mnemonic.AND, Mnemonic.BT}
_FLOAT_TESTS = {Mnemonic.COMISS, Mnemonic.COMISD, Mnemonic.UCOMISS, Mnemonic.UCOMISD}
_HIGHEST_LEVEL = 5
_EQUALITY = (ConditionCode.E, ConditionCode.NE)


def _location(instruction: Instruction, operand: int) -> Hashable:
    """The register or the stack slot that an operand names, or None."""
    if operand >= instruction.op_count:
        return None
    kind = instruction.op_kind(operand)
    if kind == OpKind.REGISTER:
        return RegisterExt.full_register(instruction.op_register(operand))
    if kind == OpKind.MEMORY and instruction.memory_base in (Register.RSP, Register.RBP):
        return instruction.memory_base, instruction.memory_displacement
    return None


def _track(graph: CallGraph, block: Block, instruction: Instruction, origins: _Origins) -> None:
    mnemonic = instruction.mnemonic
    if mnemonic in (Mnemonic.CALL, Mnemonic.CPUID):
        for register in _CLOBBERED if mnemonic == Mnemonic.CALL else _CPUID_RESULTS:
            origins.pop(register, None)
        callee = block.calls.get(instruction.ip)
        if callee in graph.image.imports and callee not in graph.cpu_imports:
            origins[Register.RAX] = _IMPORT
    elif mnemonic not in _READS_ONLY and (written := _location(instruction, 0)) is not None:
        source = None
        if mnemonic in _COPIES:
            source = _location(instruction, 1)
        elif mnemonic == Mnemonic.LEA:
            source = RegisterExt.full_register(instruction.memory_base)
        elif mnemonic in _ADJUSTS and instruction.op1_kind != OpKind.MEMORY:
            source = written
        if source in origins:
            origins[written] = origins[source]
        else:
            origins.pop(written, None)


def _looks_like_flag(test: Instruction, branch: Instruction) -> bool:
    if test.op_count < 2:
        return False
    in_register = test.op0_kind == OpKind.REGISTER
    size = (
        RegisterExt.size(test.op0_register) if in_register else MemorySizeExt.size(test.memory_size)
    )
    if in_register and test.op0_register == test.op1_register:
        return size <= 4 and branch.condition_code in _EQUALITY
    if test.op1_kind in (OpKind.REGISTER, OpKind.MEMORY):
        return test.mnemonic in _MASKS
    return test.mnemonic in _MASKS or (test.mnemonic == Mnemonic.CMP and size <= 4)


def _tests_one_high_bit(test: Instruction) -> bool:
    """A caller may pass in the CPU's flags. A loop's remainder lies in the lowest bits."""
    if test.mnemonic not in _MASKS or test.op1_kind in (OpKind.REGISTER, OpKind.MEMORY):
        return False
    mask = test.immediate(1)
    return test.mnemonic == Mnemonic.BT or (mask >= 32 and mask.bit_count() == 1)


def _compares_count(test: Instruction) -> bool:
    """A level of CPU is a smaller number than the length of a vector."""
    has_constant = test.mnemonic == Mnemonic.CMP and test.op1_kind not in (
        OpKind.REGISTER,
        OpKind.MEMORY,
    )
    return has_constant and test.immediate(1) > _HIGHEST_LEVEL


def possible_guards(
    graph: CallGraph, flow: Flow, *, aware: bool, called_from_outside: bool
) -> set[int]:
    """The blocks that may end in a test of the CPU."""
    guards, seen = set(), set()
    last_test: tuple[Instruction, set[str | None]] | None = None
    at_entry: _Origins = dict.fromkeys(_ARGUMENTS, _ARGUMENT)
    pending = [(next(iter(flow)), at_entry, last_test)]
    while pending:
        address, origins, last_test = pending.pop()
        if address in seen:
            continue
        seen.add(address)
        block, origins = flow[address], dict(origins)
        for instruction in block.instructions:
            if instruction.rflags_modified:
                tested = {origins.get(_location(instruction, operand)) for operand in (0, 1)}
                last_test = instruction, tested
            if instruction.flow_control != FlowControl.CONDITIONAL_BRANCH:
                _track(graph, block, instruction, origins)
        pending += [(successor, origins, last_test) for successor in block.successors]
        if len(block.successors) < 2 or last_test is None:
            continue
        test, tested = last_test
        if test.mnemonic in _FLOAT_TESTS or _IMPORT in tested:
            continue
        if _ARGUMENT in tested and called_from_outside and not _tests_one_high_bit(test):
            continue
        if _ARGUMENT in tested and _compares_count(test):
            continue
        if (aware and _ARGUMENT not in tested) or _looks_like_flag(test, block.instructions[-1]):
            guards.add(address)
    return guards

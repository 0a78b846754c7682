"""Roughly where the value in each register and stack slot came from."""

from __future__ import annotations

from collections.abc import Hashable

from iced_x86 import Instruction, Mnemonic, OpKind, Register, RegisterExt

from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import may_tell_of_cpu

#: From the caller; from another library that knows nothing of the CPU; and from a variable, a
#: mask, CPUID or one of the file's own functions. Any other value has no known origin.
ARGUMENT, IMPORT, STATE = "argument", "import", "state"

_ARGUMENTS = (Register.RDI, Register.RSI, Register.RDX, Register.RCX, Register.R8, Register.R9)
_CLOBBERED = (*_ARGUMENTS, Register.R10, Register.R11)
_CPUID_RESULTS = (Register.RAX, Register.RBX, Register.RCX, Register.RDX)
_COPIES = {Mnemonic.MOV, Mnemonic.MOVSXD, Mnemonic.MOVSX, Mnemonic.MOVZX}
_ADJUSTS = {Mnemonic.ADD, Mnemonic.SUB, Mnemonic.SHR, Mnemonic.SAR, Mnemonic.SHL, Mnemonic.AND}
_READS_ONLY = {Mnemonic.CMP, Mnemonic.TEST, Mnemonic.BT, Mnemonic.PUSH}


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


class Origins:
    def __init__(self, graph: CallGraph, known: dict[Hashable, str | None] | None = None) -> None:
        self._graph = graph
        self._known: dict[Hashable, str | None] = (
            dict.fromkeys(_ARGUMENTS, ARGUMENT) if known is None else known
        )

    def copy(self) -> Origins:
        return Origins(self._graph, dict(self._known))

    def of(self, instruction: Instruction, operand: int) -> str | None:
        if operand < instruction.op_count and instruction.op_kind(operand) == OpKind.MEMORY:
            base = instruction.memory_base
            if base == Register.RIP or self._known.get(base) == STATE:
                return STATE
        return self._known.get(_location(instruction, operand))

    def step(self, instruction: Instruction, callee: int | None) -> None:
        known, mnemonic = self._known, instruction.mnemonic
        if mnemonic == Mnemonic.CPUID:
            known.update(dict.fromkeys(_CPUID_RESULTS, STATE))
        elif mnemonic == Mnemonic.CALL:
            known.update(dict.fromkeys(_CLOBBERED))
            is_plain = callee in self._graph.image.imports and not may_tell_of_cpu(
                self._graph.image.imports[callee or 0]
            )
            known[Register.RAX] = IMPORT if is_plain else STATE
        elif mnemonic not in _READS_ONLY and (written := _location(instruction, 0)) is not None:
            known[written] = self._result(instruction)

    def _result(self, instruction: Instruction) -> str | None:
        mnemonic = instruction.mnemonic
        if mnemonic in _COPIES:
            return self.of(instruction, 1)
        if mnemonic == Mnemonic.LEA:
            return self._known.get(RegisterExt.full_register(instruction.memory_base))
        adjusts = mnemonic in _ADJUSTS and instruction.op1_kind != OpKind.MEMORY
        kept = self.of(instruction, 0) if adjusts else None
        return kept or (STATE if mnemonic == Mnemonic.AND else None)

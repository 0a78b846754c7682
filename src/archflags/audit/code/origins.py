"""Roughly where the value in each register and stack slot came from."""

from __future__ import annotations

from collections.abc import Hashable

from iced_x86 import Instruction, Mnemonic, OpKind, Register, RegisterExt

from archflags.audit.code.cpuid import REGISTERS
from archflags.audit.code.facts import GETTER_BYTES, RECORD_BYTES
from archflags.audit.code.flow import address_taken
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import may_tell_of_cpu
from archflags.audit.code.knowledge import Knowledge
from archflags.audit.code.machine import ARGUMENTS, CLOBBERED

#: From the caller; from a function or a variable that has nothing to do with the CPU; and from
#: another variable or function, a mask or CPUID. Any other value has no known origin.
ARGUMENT, UNRELATED, STATE = "argument", "unrelated", "state"
#: The address of a function.
KERNEL = "kernel"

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
    def __init__(
        self,
        graph: CallGraph,
        knowledge: Knowledge,
        known: dict[Hashable, str | None] | None = None,
    ) -> None:
        self._graph, self._knowledge = graph, knowledge
        self._known: dict[Hashable, str | None] = (
            dict.fromkeys(ARGUMENTS, ARGUMENT) if known is None else known
        )

    def copy(self) -> Origins:
        return Origins(self._graph, self._knowledge, dict(self._known))

    def of(self, instruction: Instruction, operand: int) -> str | None:
        if operand < instruction.op_count and instruction.op_kind(operand) == OpKind.MEMORY:
            base = instruction.memory_base
            if base == Register.RIP:
                pointer = self._graph.image.fixed_pointer(instruction.ip_rel_memory_address)
                if pointer in self._graph.functions.entries:
                    return KERNEL
                return self._of_variable(instruction.ip_rel_memory_address)
            if self._known.get(base) == STATE:
                return STATE
            if (heap := self._knowledge.heap) and _location(instruction, operand) is None:
                is_answer = (
                    instruction.memory_index or instruction.memory_displacement in heap.fields
                )
                return STATE if is_answer else UNRELATED
        elif (
            operand
            and self._graph.image.absolute
            and instruction.op1_kind == OpKind.IMMEDIATE32TO64
        ):
            return KERNEL if instruction.immediate32 in self._graph.functions.entries else None
        return self._known.get(_location(instruction, operand))

    def _of_variable(self, address: int) -> str:
        variables = self._knowledge.variables
        before = variables[: variables.searchsorted(min(address, 1 << 62), "right")][-1:]
        is_near = len(before) and address - int(before[0]) < RECORD_BYTES
        return STATE if is_near or not self._graph.image.holds_variable(address) else UNRELATED

    def _of_result(self, callee: int | None) -> str:
        graph = self._graph
        if name := graph.image.imports.get(callee or 0):
            return STATE if may_tell_of_cpu(name) else UNRELATED
        function = graph.functions.entries.get(callee or 0)
        if callee in graph.resolvers:
            return UNRELATED
        if function is None or self._knowledge.aware[function]:
            return STATE
        return STATE if graph.functions.sizes[function] <= GETTER_BYTES else UNRELATED

    def step(self, instruction: Instruction, callee: int | None) -> None:
        if instruction.op0_register >= Register.XMM0:
            # No flag travels in a vector register, and kernels hold little else.
            return
        known, mnemonic = self._known, instruction.mnemonic
        if mnemonic == Mnemonic.CPUID:
            known.update(dict.fromkeys(REGISTERS.values(), STATE))
        elif mnemonic == Mnemonic.CALL:
            known.update(dict.fromkeys(CLOBBERED))
            known[Register.RAX] = self._of_result(callee)
        elif mnemonic not in _READS_ONLY and (written := _location(instruction, 0)) is not None:
            known[written] = self._result(instruction)

    def _result(self, instruction: Instruction) -> str | None:
        mnemonic = instruction.mnemonic
        if address_taken(self._graph, instruction) in self._graph.functions.entries:
            return KERNEL
        if mnemonic in _COPIES:
            return self.of(instruction, 1)
        if mnemonic == Mnemonic.LEA:
            return self._known.get(RegisterExt.full_register(instruction.memory_base))
        adjusts = mnemonic in _ADJUSTS and instruction.op1_kind != OpKind.MEMORY
        kept = self.of(instruction, 0) if adjusts else None
        return kept or (STATE if mnemonic == Mnemonic.AND else None)

"""What each instruction does to what is known of the values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from iced_x86 import (
    Instruction,
    InstructionInfoFactory,
    MemorySizeExt,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from archflags.audit.code.cpuid import REGISTERS, Reply
from archflags.audit.code.facts import RECORD_BYTES, Facts, Trace, raise_to
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.machine import (
    COMPUTED,
    FLAGS,
    PICKED,
    PLAIN,
    Machine,
    Pointer,
    Value,
    grade_among,
)

_COPIES = {Mnemonic.MOV, Mnemonic.MOVZX, Mnemonic.MOVSX, Mnemonic.MOVSXD}
_MASKS = {Mnemonic.TEST, Mnemonic.AND}
_BUILDS_FLAGS = {Mnemonic.OR, Mnemonic.BTS, Mnemonic.BTR, Mnemonic.AND}
_SUMS = {Mnemonic.ADD, Mnemonic.SUB, Mnemonic.INC, Mnemonic.DEC, Mnemonic.IMUL}
_ZEROES = {Mnemonic.XOR, Mnemonic.SUB, Mnemonic.PXOR, Mnemonic.XORPS, Mnemonic.XORPD}
_WRITES = (OpAccess.WRITE, OpAccess.READ_WRITE, OpAccess.COND_WRITE, OpAccess.READ_COND_WRITE)
_full = cache(RegisterExt.full_register)
_size = cache(MemorySizeExt.size)
_first_access: dict[Any, Any] = {}


def _signed(number: int) -> int:
    return number - (number >> 63 << 64)


def plus(value: Value, distance: int) -> Value:
    if isinstance(value, Pointer):
        return value.plus(distance)
    return value + distance if isinstance(value, int) else None


class Stepper:
    """Runs the instructions that neither branch nor call, and keeps a `Trace` of them."""

    def __init__(
        self,
        graph: CallGraph,
        facts: Facts,
        replies: Callable[[Value], Mapping[object, Reply]] | None,
    ) -> None:
        """In a reader of CPUID, `replies` gives the registers that tell of features, by leaf."""
        self._graph, self._image, self._facts, self._replies = graph, graph.image, facts, replies
        self._trace, self._now = Trace(), Machine({}, {})
        #: The grade of a constant in the block at hand. Zero starts every sum, so in a register it
        #: only gets this grade where it meets another constant.
        self._constant = PLAIN
        #: Whether the block at hand may be a loop over data, whose counter starts at a constant.
        self._counts = False

    def _used(self, value: Value) -> None:
        if isinstance(value, Reply):
            self._trace.tested |= value.under()

    def _chosen(self, value: Value) -> None:
        """Note it if a value that the CPU picked is the address of a table of pointers."""
        if isinstance(value, int) and value > 0 and not self._trace.picks:
            slots = self._graph.function_slots
            after = slots[slots.searchsorted(min(value, 1 << 62)) :][:1]
            self._trace.picks = bool(len(after) and after[0] - value < 2 * RECORD_BYTES)

    def _handed(self, register: object) -> int:
        """The grade of a register that leaves the function, or else of what it points to."""
        value, grade = self._now.values.get(register), self._now.grades.get(register, PLAIN)
        self._used(value)
        return max(grade, self._behind(value))

    def _loosely(self, start: Pointer, size: int) -> int:
        """The grade of memory that is read in some other shape than it was written in."""
        grade = self._now.grade_at(start, size)
        for distance in range(-3, size) if grade == COMPUTED else ():
            self._used(self._now.values.get(start.plus(distance)))
        return grade

    def _behind(self, value: Value) -> int:
        if isinstance(value, Pointer):
            return self._loosely(value, RECORD_BYTES)
        if isinstance(value, int):
            return COMPUTED if value in self._facts.records else self._variable(value, 1)
        return PLAIN

    def _variable(self, start: int, size: int) -> int:
        return grade_among(self._facts.variables, range(start, start + size))

    def _address(self, found: Instruction) -> tuple[Value, int, int]:
        """A memory operand's address, the bytes that it may touch, and its grade."""
        size = _size(found.memory_size) or 1
        if found.is_ip_rel_memory_operand:
            return found.ip_rel_memory_address, size, PLAIN
        now, base, index = self._now, _full(found.memory_base), _full(found.memory_index)
        start = now.values.get(base) if base else None if found.segment_prefix else 0
        grade, by_index = now.grades.get(base, PLAIN), now.grades.get(index, PLAIN)
        if index:
            table = now.values.get(index)
            start = table if start is None and isinstance(table, int) and table else start
            if by_index == COMPUTED or isinstance(start, int):
                grade = max(grade, by_index)
        return (
            plus(start, _signed(found.memory_displacement)),
            RECORD_BYTES if index else size,
            grade,
        )

    def _read(self, found: Instruction, operand: int) -> tuple[Value, int]:
        kind, now = found.op_kind(operand), self._now
        if kind == OpKind.REGISTER:
            register = found.op_register(operand)
            value = now.values.get(_full(register))
            if Register.AH <= register <= Register.BH:
                value = value.shifted(8) if isinstance(value, Reply) else None
            return value, now.grades.get(_full(register), PLAIN)
        if OpKind.IMMEDIATE8 <= kind <= OpKind.IMMEDIATE32TO64:
            return _signed(found.immediate(operand)), PLAIN
        if kind != OpKind.MEMORY:
            return None, PLAIN
        address, size, grade = self._address(found)
        if isinstance(address, Pointer):
            value = None if found.memory_index else now.values.get(address)
            is_whole = isinstance(value, Reply) and size <= 4
            return value, max(grade, COMPUTED if is_whole else self._loosely(address, size))
        if isinstance(address, int):
            held = self._variable(address, size)
            self._trace.knows |= bool(held)
            self._chosen(address if grade else None)
            pointer = self._image.fixed_pointer(address) if size == 8 and address > 0 else None
            return pointer, max(grade, held)
        return None, grade

    def _store(
        self, address: Value, size: int, value: Value, grade: int, offset: int | None = None
    ) -> None:
        """`offset` is that within its record, for an address that is not known."""
        if isinstance(address, Pointer):
            for distance in range(size):
                self._now.put(address.plus(distance), None if distance else value, grade)
            return
        self._used(value)
        grade = max(grade, self._behind(value), self._constant * (value == 0))
        if grade and isinstance(address, int) and self._image.holds_variable(address):
            for at in range(address, address + size):
                raise_to(self._trace.facts.variables, at, grade)
        elif grade and address is None and offset is not None:
            self._trace.fields.update(range(offset, offset + size))
        elif grade:
            self._trace.escapes = True

    def _write(self, found: Instruction, operand: int, value: Value, grade: int) -> None:
        kind = found.op_kind(operand)
        self._chosen(value if grade else None)
        if kind == OpKind.REGISTER:
            register = found.op_register(operand)
            if grade < (held := self._now.grades.get(_full(register), PLAIN)) and (
                register < Register.EAX and found.mnemonic == Mnemonic.MOV
            ):
                # A byte or a word leaves the rest of the register as it was.
                value, grade = None, held
            self._now.put(_full(register), value, grade)
            return
        address, size, _ = self._address(found) if kind == OpKind.MEMORY else (None, 1, PLAIN)
        if grade or not found.memory_index:
            offset = None if found.memory_index else _signed(found.memory_displacement)
            self._store(address, size, value, grade, offset)
        record = self._now.values.get(_full(found.memory_base))
        if grade and isinstance(record, int):
            self._trace.facts.records.add(record)

    def _step(self, found: Instruction) -> None:
        mnemonic, now = found.mnemonic, self._now
        if mnemonic in _COPIES:
            value, grade = self._read(found, 1)
            # Beside CPUID, what is copied is likely to be a row of a table of features.
            picked = bool(value if isinstance(value, int) else value is None and self._replies)
            self._write(found, 0, value, grade or self._constant * picked)
        elif mnemonic == Mnemonic.LEA:
            value, _, grade = self._address(found)
            for register in (found.memory_base, found.memory_index):
                self._used(now.values.get(_full(register)))
                held = now.grades.get(_full(register), PLAIN)
                grade = max(grade, held * (held == COMPUTED or not self._counts))
            if found.memory_index:
                value, grade = None, max(grade, self._behind(value))
            self._write(found, 0, value, grade or self._constant * isinstance(value, int))
        elif mnemonic in (Mnemonic.PUSH, Mnemonic.POP, Mnemonic.LEAVE):
            self._stack(found)
        elif mnemonic == Mnemonic.XCHG:
            first, second = self._read(found, 0), self._read(found, 1)
            self._write(found, 0, *second)
            self._write(found, 1, *first)
        elif mnemonic == Mnemonic.CPUID:
            self._trace.cpuids.add(found.ip)
            told = self._replies(now.values.get(Register.RAX)) if self._replies else {}
            for register in REGISTERS.values():
                reply = told.get(register)
                now.put(register, reply, COMPUTED if reply else PLAIN)
                self._trace.knows |= bool(reply)
        elif found.op_count and mnemonic != Mnemonic.NOP:
            self._compute(found)

    def _stack(self, found: Instruction) -> None:
        now, mnemonic = self._now, found.mnemonic
        top = now.values.get(Register.RBP if mnemonic == Mnemonic.LEAVE else Register.RSP)
        if mnemonic == Mnemonic.PUSH:
            value, grade = self._read(found, 0)
            self._store(plus(top, -8), 8, value, grade)
            # It may be a seventh argument.
            self._trace.escapes |= grade == COMPUTED and not self._replies
        elif mnemonic == Mnemonic.POP and isinstance(top, Pointer):
            self._write(found, 0, now.values.get(top), now.grade_at(top, 8))
        elif mnemonic == Mnemonic.POP:
            self._write(found, 0, None, PLAIN)
        now.put(Register.RSP, plus(top, -8 if mnemonic == Mnemonic.PUSH else 8), PLAIN)

    def _compute(self, found: Instruction) -> None:
        mnemonic, now = found.mnemonic, self._now
        if mnemonic in _ZEROES and found.op0_register == found.op1_register != Register.NONE:
            self._write(found, 0, 0, PLAIN)
            if found.rflags_modified:
                now.put(FLAGS, None, PLAIN)
            return
        if (access := _first_access.get(found.code)) is None:
            access = _first_access[found.code] = InstructionInfoFactory().info(found).op0_access
        read = [self._read(found, at) for at in range(access == OpAccess.WRITE, found.op_count)]
        value = self._result(mnemonic, [value for value, _ in read])
        grade = max((grade for _, grade in read), default=PLAIN)
        if found.rflags_read:
            grade = max(grade, now.grades.get(FLAGS, PLAIN))
            self._trace.knows |= bool(grade)
        for operand, _ in read if grade else ():
            self._chosen(operand)
        if mnemonic in _SUMS and grade == PICKED and self._counts:
            grade = PLAIN
        if found.rflags_modified:
            now.put(FLAGS, None, grade)
        if access in _WRITES:
            if mnemonic in _SUMS and value is None:
                grade = max(grade, *(self._behind(value) for value, _ in read))
            picked = mnemonic in _BUILDS_FLAGS or (mnemonic in _SUMS and not self._counts)
            is_frame = found.op0_register == Register.RSP or (
                isinstance(value, Pointer) and not grade
            )
            self._write(found, 0, value, PLAIN if is_frame else grade or self._constant * picked)

    def _result(self, mnemonic: object, values: list[Value]) -> Value:
        first, second = (*values, None, None)[:2]
        if mnemonic in _MASKS and isinstance(first, int):
            first, second = second, first
        if isinstance(first, Reply) and isinstance(second, int):
            if mnemonic in (Mnemonic.SHR, Mnemonic.SAR):
                return first.shifted(second & 63)
            if mnemonic in _MASKS or mnemonic == Mnemonic.BT:
                self._trace.tested |= first.under(
                    1 << (second & 63) if mnemonic == Mnemonic.BT else second
                )
                return None
        for value in values:
            self._used(value)
        if not isinstance(second, int):
            return None
        if mnemonic in (Mnemonic.ADD, Mnemonic.SUB):
            return plus(first, second if mnemonic == Mnemonic.ADD else -second)
        # Aligning the stack moves it by an amount that does not matter.
        return (
            first
            if mnemonic == Mnemonic.AND and isinstance(first, Pointer) and second < 0
            else None
        )

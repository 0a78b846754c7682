"""Where one function takes what it learns of the CPU: which branches that decides, and who else
gets to see it."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from iced_x86 import (
    FlowControl,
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
from archflags.audit.code.flow import Block
from archflags.audit.code.graph import CallGraph
from archflags.audit.code.heuristics import threshold
from archflags.audit.code.machine import (
    ARGUMENTS,
    CLOBBERED,
    COMPUTED,
    FLAGS,
    PICKED,
    PLAIN,
    Machine,
    Pointer,
    Value,
    grade_among,
)
from archflags.audit.code.regions import Regions

RECORD_BYTES, GETTER_BYTES = threshold("record-bytes"), threshold("getter-bytes")
_M = Mnemonic
_COPIES = {_M.MOV, _M.MOVZX, _M.MOVSX, _M.MOVSXD}
_MASKS = {_M.TEST, _M.AND}
_BUILDS_FLAGS = {_M.OR, _M.BTS, _M.BTR, _M.AND}
_SUMS = {_M.ADD, _M.SUB, _M.INC, _M.DEC, _M.IMUL}
_ZEROES = {_M.XOR, _M.SUB, _M.PXOR, _M.XORPS, _M.XORPD}
_INDIRECT = (FlowControl.INDIRECT_CALL, FlowControl.INDIRECT_BRANCH)
_WRITES = (OpAccess.WRITE, OpAccess.READ_WRITE, OpAccess.COND_WRITE, OpAccess.READ_COND_WRITE)
_full = cache(RegisterExt.full_register)
_size = cache(MemorySizeExt.size)
_first_access: dict[Any, Any] = {}

Grades = dict[Hashable, int]


@dataclass
class Facts:
    """What tells of the CPU, so far. Functions and variables go by their addresses."""

    #: Byte by byte.
    variables: dict[int, int] = field(default_factory=dict)
    #: The variables that hold such bytes, as the code that writes them counts.
    records: set[int] = field(default_factory=set)
    #: For each function, the registers that it gets.
    arguments: dict[int, Grades] = field(default_factory=lambda: defaultdict(dict))
    #: For each function, the registers that it returns, and the bytes that it fills, by argument.
    results: dict[int, Grades] = field(default_factory=dict)


@dataclass
class Trace:
    #: What EAX may hold at each CPUID.
    leaves: dict[int, set[Value]] = field(default_factory=lambda: defaultdict(set))
    #: The features whose bits it looks at, or hands on.
    tested: set[str] = field(default_factory=set)
    #: The address of each branch that the CPU decides.
    guards: set[int] = field(default_factory=set)
    #: It has anything to do with what the CPU has.
    knows: bool = False
    #: The CPU decides where one of its calls leads.
    picks: bool = False
    #: It leaves what it knows where we cannot follow, as on the heap.
    escapes: bool = False
    #: Each callee, with the value of each of its arguments.
    passed: set[tuple[int, object, Value]] = field(default_factory=set)
    #: What it tells others. Constant arguments are kept apart from the rest.
    facts: Facts = field(default_factory=Facts)
    constants: dict[int, Grades] = field(default_factory=lambda: defaultdict(dict))
    steps: int = 0


def raise_to(grades: dict[Any, int], place: Hashable, grade: int) -> bool:
    higher = grade > grades.get(place, PLAIN)
    if higher:
        grades[place] = grade
    return higher


def _copies(imported: str | None) -> bool:
    """Whether a callee may be `memcpy`, which a static program has as an IFUNC."""
    return imported is None or "memcpy" in imported or "memmove" in imported


def _signed(number: int) -> int:
    return number - (number >> 63 << 64)


def _plus(value: Value, distance: int) -> Value:
    if isinstance(value, Pointer):
        return value.plus(distance)
    return value + distance if isinstance(value, int) else None


class Tracer:
    """Runs a function on what is known of its values, until every way through it is covered."""

    def __init__(
        self, graph: CallGraph, facts: Facts, replies: Mapping[int, Mapping[object, Reply]]
    ) -> None:
        """`replies` holds, by the address of each CPUID, the registers that tell of features."""
        self._graph, self._image, self._facts, self._replies = graph, graph.image, facts, replies
        self._trace, self._now = Trace(), Machine({}, {})
        #: The grade of a constant in the block at hand. Zero starts every sum, so in a register it
        #: only gets this grade where it meets another constant.
        self._constant = PLAIN
        #: Whether the block at hand may be a loop over data, whose counter starts at a constant.
        self._counts = False

    def run(self, regions: Regions) -> Trace:
        start = next(iter(regions.blocks))
        states = {start: Machine.on_entry(self._facts.arguments.get(start, {}))}
        decided, dependent, pending = set[int](), set[int](), [start]
        while pending:
            address = heapq.heappop(pending)
            block, self._now = regions.blocks[address], states[address].copy()
            self._constant = PICKED if address in dependent else PLAIN
            self._counts = not self._replies and bool(dependent) and regions.may_repeat(address)
            due: list[int] = []
            if self._block(start, block) and address not in decided:
                decided.add(address)
                due += (regions.under(address) - dependent) & states.keys()
                dependent |= regions.under(address)
            for successor in block.successors:
                joins = successor not in dependent and (address in dependent or address in decided)
                if successor not in states:
                    states[successor] = self._now.copy()
                elif not states[successor].merge(self._now, self._behind, PICKED * joins):
                    continue
                due.append(successor)
            for one in set(due).difference(pending):
                heapq.heappush(pending, one)
        return self._trace

    def _block(self, start: int, block: Block) -> bool:
        """Whether the CPU decides where it goes on."""
        trace, grade = self._trace, PLAIN
        trace.steps += len(block.instructions)
        for found in block.instructions:
            kind = found.flow_control
            if kind == FlowControl.NEXT:
                self._step(found)
            elif kind == FlowControl.CONDITIONAL_BRANCH:
                grade = self._now.grades.get(FLAGS, PLAIN)
            elif kind in _INDIRECT or kind == FlowControl.CALL:
                target, chosen = self._read(found, 0) if kind in _INDIRECT else (None, PLAIN)
                callee = block.calls.get(found.ip, target if isinstance(target, int) else None)
                if kind == FlowControl.INDIRECT_BRANCH and block.successors:
                    grade = chosen
                elif found.op_count:
                    trace.picks |= bool(chosen)
                    self._call(callee)
        for callee in () if block.instructions else block.calls.values():
            self._call(callee)
        if grade:
            trace.guards.add(block.instructions[-1].ip)
            trace.knows = True
        if block.leaves and not block.successors:
            self._return(start)
        return bool(grade)

    def _used(self, value: Value) -> None:
        if isinstance(value, Reply):
            self._trace.tested |= value.under()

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

    def _return(self, start: int) -> None:
        now, given = self._now, self._facts.arguments.get(start, {})
        results = self._trace.facts.results.setdefault(start, {})
        is_zero = now.values.get(Register.RAX) == 0
        raise_to(results, Register.RAX, self._handed(Register.RAX) or self._constant * is_zero)
        # Rust returns pairs, and C small structures, with the second half in RDX.
        raise_to(results, Register.RDX, self._handed(Register.RDX) if results else PLAIN)
        for place, grade in now.memory():
            if place.base != Register.RSP and grade > given.get(place, PLAIN):
                raise_to(results, place, grade)
                self._used(now.values.get(place))
            elif place.base == Register.RSP and place.offset > 0:
                # Go's assembly returns on the stack.
                self._trace.escapes = True
                self._used(now.values.get(place))

    def _pass(self, callee: int, register: object, value: Value) -> None:
        now, trace = self._now, self._trace
        trace.passed.add((callee, register, value))
        if isinstance(value, Pointer):
            for (base, offset), grade in now.memory():
                if base == value.base and offset >= value.offset:
                    trace.facts.arguments[callee][Pointer(register, offset - value.offset)] = grade
                    self._used(now.values.get(Pointer(base, offset)))
        if (
            grade := now.grades.get(register, PLAIN)
            if isinstance(value, Pointer)
            else self._handed(register)
        ):
            is_constant = isinstance(value, int) and not self._behind(value)
            table = trace.constants if is_constant else trace.facts.arguments
            raise_to(table[callee], register, grade)

    def _call(self, callee: int | None) -> None:
        now, trace = self._now, self._trace
        values: dict[object, Value] = {register: now.values.get(register) for register in ARGUMENTS}
        name = self._image.imports.get(callee or 0)
        for register, value in values.items():
            if callee is not None and name is None and callee not in self._graph.resolvers:
                self._pass(callee, register, value)
            elif isinstance(value, Reply) and register in REGISTERS.values():
                # CPUID left it there.
                continue
            elif callee is None or (register == Register.RSI and _copies(name)):
                is_constant = isinstance(value, int) and not self._behind(value)
                trace.escapes |= bool(self._handed(register)) and not is_constant
        for lost in (Register.RAX, FLAGS) if self._is_simple(callee) else (*CLOBBERED, FLAGS):
            now.put(lost, None, PLAIN)
        for place, grade in self._facts.results.get(callee or 0, {}).items():
            trace.knows = True
            if isinstance(place, Pointer):
                self._store(_plus(record := values[place.base], place.offset), 1, None, grade)
                trace.facts.records.update([record] if isinstance(record, int) else [])
            else:
                now.put(place, None, grade)

    def _is_simple(self, callee: int | None) -> bool:
        """GCC keeps values in any register that it knows a callee to leave alone."""
        graph = self._graph
        function = graph.functions.entries.get(callee or 0)
        if function is None:
            return False
        return bool(graph.functions.sizes[function] <= GETTER_BYTES) or not graph.uses.of(function)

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
            _plus(start, _signed(found.memory_displacement)),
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
            pointer = self._image.fixed_pointer(address) if size == 8 and address > 0 else None
            return pointer, max(grade, held)
        return None, grade

    def _store(self, address: Value, size: int, value: Value, grade: int) -> None:
        if isinstance(address, Pointer):
            for distance in range(size):
                self._now.put(address.plus(distance), None if distance else value, grade)
            return
        self._used(value)
        grade = max(grade, self._behind(value), self._constant * (value == 0))
        if grade and isinstance(address, int) and self._image.holds_variable(address):
            for at in range(address, address + size):
                raise_to(self._trace.facts.variables, at, grade)
        elif grade:
            self._trace.escapes = True

    def _write(self, found: Instruction, operand: int, value: Value, grade: int) -> None:
        kind = found.op_kind(operand)
        if kind == OpKind.REGISTER:
            register = found.op_register(operand)
            if grade < (held := self._now.grades.get(_full(register), PLAIN)) and (
                register < Register.EAX and found.mnemonic == _M.MOV
            ):
                # A byte or a word leaves the rest of the register as it was.
                value, grade = None, held
            self._now.put(_full(register), value, grade)
            return
        address, size, _ = self._address(found) if kind == OpKind.MEMORY else (None, 1, PLAIN)
        if grade or not found.memory_index:
            self._store(address, size, value, grade)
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
        elif mnemonic == _M.LEA:
            value, _, grade = self._address(found)
            for register in (found.memory_base, found.memory_index):
                self._used(now.values.get(_full(register)))
                held = now.grades.get(_full(register), PLAIN)
                grade = max(grade, held * (held == COMPUTED or not self._counts))
            if found.memory_index:
                value, grade = None, max(grade, self._behind(value))
            self._write(found, 0, value, grade or self._constant * isinstance(value, int))
        elif mnemonic in (_M.PUSH, _M.POP, _M.LEAVE):
            self._stack(found)
        elif mnemonic == _M.XCHG:
            first, second = self._read(found, 0), self._read(found, 1)
            self._write(found, 0, *second)
            self._write(found, 1, *first)
        elif mnemonic == _M.CPUID:
            self._trace.leaves[found.ip].add(now.values.get(Register.RAX))
            for register in REGISTERS.values():
                reply = self._replies.get(found.ip, {}).get(register)
                now.put(register, reply, COMPUTED if reply else PLAIN)
                self._trace.knows |= bool(reply)
        elif found.op_count and mnemonic != _M.NOP:
            self._compute(found)

    def _stack(self, found: Instruction) -> None:
        now, mnemonic = self._now, found.mnemonic
        top = now.values.get(Register.RBP if mnemonic == _M.LEAVE else Register.RSP)
        if mnemonic == _M.PUSH:
            self._store(_plus(top, -8), 8, *self._read(found, 0))
        elif mnemonic == _M.POP and isinstance(top, Pointer):
            self._write(found, 0, now.values.get(top), now.grade_at(top, 8))
        elif mnemonic == _M.POP:
            self._write(found, 0, None, PLAIN)
        now.put(Register.RSP, _plus(top, -8 if mnemonic == _M.PUSH else 8), PLAIN)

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
            if mnemonic in (_M.SHR, _M.SAR):
                return first.shifted(second & 63)
            if mnemonic in _MASKS or mnemonic == _M.BT:
                self._trace.tested |= first.under(
                    1 << (second & 63) if mnemonic == _M.BT else second
                )
                return None
        for value in values:
            self._used(value)
        if not isinstance(second, int):
            return None
        if mnemonic in (_M.ADD, _M.SUB):
            return _plus(first, second if mnemonic == _M.ADD else -second)
        # Aligning the stack moves it by an amount that does not matter.
        return first if mnemonic == _M.AND and isinstance(first, Pointer) and second < 0 else None

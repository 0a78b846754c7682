"""What instructions do to numbers of which only some bits are known.

Only the integer instructions that checks of the CPU are made of are worked out. Whatever any other
one writes becomes unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple

from iced_x86 import (
    ConditionCode,
    Instruction,
    InstructionInfoFactory,
    MemorySizeExt,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

#: A number, and the mask of its known bits, which is -1 if all are. Unknown bits are 0 in both.
Bits = tuple[int, int]
UNKNOWN: Bits = (0, 0)
#: The flags, as bits of a number.
_ZERO, _CARRY, _SIGN, _LESS = 1, 2, 4, 8
#: A condition holds if any of these flags is set, or if none is.
_CONDITIONS = {
    getattr(ConditionCode, name): (flags, is_set)
    for flags, names in (
        (_ZERO, ("NE", "E")),
        (_CARRY, ("AE", "B")),
        (_SIGN, ("NS", "S")),
        (_LESS, ("GE", "L")),
        (_CARRY | _ZERO, ("A", "BE")),
        (_LESS | _ZERO, ("G", "LE")),
    )
    for is_set, name in enumerate(names)
}
_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS)
_WORD = (1 << 64) - 1


class State:
    """A register's place is its negated number, so that it is no address."""

    def __init__(self, places: dict[Hashable, Bits], initial: Callable[[int], Bits]) -> None:
        #: `initial` gives each byte that has not been written.
        self.places, self.initial = places, initial

    def copy(self) -> State:
        return State(dict(self.places), self.initial)

    def merge(self, other: State) -> bool:
        """Forget whatever the other has differently, and say whether there was any such thing."""
        differing = {place for place, _ in self.places.items() ^ other.places.items()}
        lost = [place for place in differing if self.places.get(place) != UNKNOWN]
        self.places.update(dict.fromkeys(lost, UNKNOWN))
        return bool(lost)

    def number(self, register: Any, mask: int = _WORD) -> int | None:
        value, known = self.places.get(-register, UNKNOWN)
        return value & mask if known & mask == mask else None

    def put(self, register: Any, number: int | None) -> None:
        self.places[-register] = UNKNOWN if number is None else (number, -1)

    def forget(self, start: int, size: int) -> None:
        self.places.update(dict.fromkeys(range(start, start + size), UNKNOWN))

    def holds(self, condition: object) -> bool | None:
        value, known = self.places.get("flags", UNKNOWN)
        flags, is_set = _CONDITIONS.get(condition, (0, 0))
        is_settled = value & flags or (flags and known & flags == flags)
        return bool(value & flags) == is_set if is_settled else None


class _Constant(NamedTuple):
    value: int
    width: int = 64

    def read(self, _: State) -> Bits:
        return self.value, -1

    def write(self, *_: object) -> None:
        """No instruction that we work out writes to one."""


class _Register(NamedTuple):
    place: int
    width: int
    shift: int = 0

    def read(self, state: State) -> Bits:
        (value, known), mask = state.places.get(self.place, UNKNOWN), (1 << self.width) - 1
        return value >> self.shift & mask, known >> self.shift | ~mask

    def write(self, state: State, value: int, known: int) -> None:
        mask, shift = (1 << self.width) - 1, self.shift
        rest, known_rest = state.places.get(self.place, UNKNOWN) if self.width < 32 else (0, -1)
        kept = ~(mask << shift)
        state.places[self.place] = (
            rest & kept | (value & mask) << shift,
            known_rest & kept | (known & mask) << shift,
        )


class Memory(NamedTuple):
    displacement: int
    width: int
    #: Each register of the address, with its scale.
    terms: tuple[tuple[Any, int], ...]

    def address(self, state: State) -> int | None:
        total = self.displacement
        for register, scale in self.terms:
            if (number := state.number(register)) is None:
                return None
            total += number * scale
        return total & _WORD

    def read(self, state: State) -> Bits:
        value, known, start = 0, -1, self.address(state)
        if start is None:
            return 0, -1 << self.width
        for at in reversed(range(start, start + self.width // 8)):
            byte, known_byte = state.places.get(at) or state.initial(at)
            value, known = value << 8 | byte, known << 8 | known_byte
        return value, known

    def write(self, state: State, value: int, known: int) -> None:
        if (start := self.address(state)) is not None:
            for at in range(start, start + self.width // 8):
                state.places[at] = value & 255, known & 255
                value, known = value >> 8, known >> 8


Operand = _Constant | _Register | Memory
_TOP = Memory(0, 64, ((Register.RSP, 1),))


@cache
def _register(register: Any) -> _Register:
    place, width = -int(RegisterExt.full_register(register)), 8 * RegisterExt.size(register)
    return _Register(place, width, 8 * (Register.AH <= register <= Register.BH))


def operand(found: Instruction, number: int) -> Operand:
    kind, width = found.op_kind(number), 8 * MemorySizeExt.size(found.memory_size)
    if kind == OpKind.REGISTER:
        return _register(found.op_register(number))
    if OpKind.IMMEDIATE8 <= kind <= OpKind.IMMEDIATE32TO64:
        return _Constant(found.immediate(number))
    if found.is_ip_rel_memory_operand:
        return Memory(found.ip_rel_memory_address, width, ())
    if kind != OpKind.MEMORY or found.segment_prefix:
        # We know no segment register, and so no address that holds one.
        return Memory(0, width, ((Register.FS, 1),))
    terms = ((found.memory_base, 1), (found.memory_index, found.memory_index_scale))
    full = tuple((RegisterExt.full_register(one), scale) for one, scale in terms if one)
    return Memory(found.memory_displacement, width, full)


def _extended(bits: Bits, width: int) -> Bits:
    """With the sign, known or not, in all the higher bits."""
    sign = 1 << width - 1
    return (bits[0] & sign - 1) - (bits[0] & sign), (bits[1] & sign - 1) - (bits[1] & sign)


def _exact(work: Callable[[int, int], int]) -> Callable[[Bits, Bits], Bits]:
    return lambda a, b: (work(a[0], b[0]), -1) if a[1] & b[1] == -1 else UNKNOWN


def _shift(work: Callable[[int, int], int]) -> Callable[[Bits, Bits], Bits]:
    return lambda a, b: (work(a[0], b[0]), ~work(~a[1], b[0])) if b[1] == -1 else UNKNOWN


def _named(table: dict[str, Any]) -> dict[object, Any]:
    return {getattr(Mnemonic, name): work for row, work in table.items() for name in row.split()}


_LOGIC = _named(
    {
        "AND TEST PAND": lambda a, b: (a[0] & b[0], a[1] & b[1] | a[1] & ~a[0] | b[1] & ~b[0]),
        "OR POR": lambda a, b: (a[0] | b[0], a[1] & b[1] | a[0] | b[0]),
        "XOR PXOR XORPS": lambda a, b: ((a[0] ^ b[0]) & a[1] & b[1], a[1] & b[1]),
    }
)
#: The second operand is 1 where an instruction has none.
_BINARY = _LOGIC | _named(
    {
        "ADD INC": _exact(int.__add__),
        "SUB CMP DEC SBB": _exact(int.__sub__),
        "NEG": _exact(lambda a, _: -a),
        "NOT": _exact(lambda a, _: ~a),
        "BTS": _exact(lambda a, b: a | 1 << b),
        "BTR": _exact(lambda a, b: a & ~(1 << b)),
        "PUNPCKLQDQ": _exact(lambda a, b: a & _WORD | b << 64),
        "SHL": _shift(int.__lshift__),
        "SHR SAR": _shift(int.__rshift__),
    }
)
_COPIES = _named({"MOV MOVZX MOVD MOVQ MOVAPS MOVUPS MOVDQA MOVDQU": False, "MOVSX MOVSXD": True})
_BY_COUNT = (Mnemonic.SHL, Mnemonic.SHR, Mnemonic.SAR, Mnemonic.BTS, Mnemonic.BTR)
_CLEARS = (Mnemonic.XOR, Mnemonic.PXOR, Mnemonic.XORPS, Mnemonic.SUB, Mnemonic.SBB)


def _flags(mnemonic: object, first: Bits, second: Bits, result: Bits, width: int) -> Bits:
    (value, known), sign, mask = result, 1 << width - 1, (1 << width) - 1
    flags = _ZERO * (not value & mask) | _SIGN * bool(value & sign)
    told = _ZERO * bool(value & mask or known & mask == mask) | _SIGN * bool(known & sign)
    if mnemonic in _LOGIC:
        flags, told = flags | _LESS * bool(value & sign), told | _CARRY | _LESS * bool(known & sign)
    elif mnemonic in (Mnemonic.SUB, Mnemonic.CMP) and known == -1:
        is_less = _extended(first, width) < _extended(second, width)
        flags, told = flags | _CARRY * (value < 0) | _LESS * is_less, -1
    elif mnemonic == Mnemonic.NEG and known == -1:
        flags, told = flags | _CARRY * bool(value), told | _CARRY
    elif mnemonic in (Mnemonic.BTS, Mnemonic.BTR) or (mnemonic in _BY_COUNT and not second[0]):
        # These leave the flags of the result alone.
        return UNKNOWN
    return flags & told, told


Step = Callable[[State], None]


def _binary(found: Instruction, target: Operand, source: Operand) -> Step:
    mnemonic, width, sets_flags = found.mnemonic, target.width, found.rflags_modified
    work, writes = _BINARY[mnemonic], mnemonic not in (Mnemonic.TEST, Mnemonic.CMP)
    most_count = 63 if width == 64 else 31
    if isinstance(source, _Constant):
        source = _Constant(source.value & (1 << width) - 1)
    operands = (_Constant(0),) * 2 if mnemonic in _CLEARS and target == source else (target, source)

    def step(state: State) -> None:
        first, second = operands[0].read(state), operands[1].read(state)
        if mnemonic in _BY_COUNT:
            second = second[0] & most_count, second[1] | ~most_count
        if mnemonic == Mnemonic.SAR:
            first = _extended(first, width)
        elif mnemonic == Mnemonic.SBB:
            carry = state.holds(ConditionCode.B)
            second = UNKNOWN if carry is None else (second[0] + carry, second[1])
        result = work(first, second)
        if sets_flags:
            state.places["flags"] = _flags(mnemonic, first, second, result, width)
        if writes:
            target.write(state, *result)

    return step


def _unknown(found: Instruction) -> Step:
    info = InstructionInfoFactory().info(found)
    written = (used.register for used in info.used_registers() if used.access not in _READS)
    places: list[Hashable] = [_register(register).place for register in written]
    lost = dict.fromkeys(places + ["flags"] * bool(found.rflags_modified), UNKNOWN)
    target = operand(found, 0) if found.op_count and info.op0_access not in _READS else _Constant(0)

    def step(state: State) -> None:
        target.write(state, *UNKNOWN)
        state.places.update(lost)

    return step


def move_stack(state: State, distance: int) -> None:
    state.put(Register.RSP, _TOP._replace(displacement=distance).address(state))


def _stack(mnemonic: object, target: Operand) -> Step:
    def step(state: State) -> None:
        if mnemonic == Mnemonic.PUSH:
            pushed = target.read(state)
            move_stack(state, -8)
            return _TOP.write(state, *pushed)
        if mnemonic == Mnemonic.LEAVE:
            state.put(Register.RSP, state.number(Register.RBP))
        target.write(state, *_TOP.read(state))
        return move_stack(state, 8)

    return step


def _pair(found: Instruction, target: Operand, source: Operand) -> Step | None:
    mnemonic, condition = found.mnemonic, found.condition_code

    def load_address(state: State) -> None:
        address = source.address(state) if isinstance(source, Memory) else None
        target.write(state, *(UNKNOWN if address is None else (address, -1)))

    def choose(state: State) -> None:
        holds = state.holds(condition)
        (first, known), (second, also_known) = target.read(state), source.read(state)
        agreed = known & also_known & ~(first ^ second)
        either = (first & agreed, agreed)
        target.write(state, *(either if holds is None else (target, source)[holds].read(state)))

    def exchange(state: State) -> None:
        first, second = target.read(state), source.read(state)
        target.write(state, *second)
        source.write(state, *first)

    def test_bit(state: State) -> None:
        (value, known), (bit, known_bit) = target.read(state), source.read(state)
        bit %= target.width
        told = _CARRY * (known >> bit & 1 if known_bit == -1 else 0)
        state.places["flags"] = told * (value >> bit & 1), told

    if _COPIES.get(mnemonic):
        return lambda state: target.write(state, *_extended(source.read(state), source.width))
    if mnemonic in _COPIES:
        return lambda state: target.write(state, *source.read(state))
    others = {Mnemonic.LEA: load_address, Mnemonic.XCHG: exchange, Mnemonic.BT: test_bit}
    return choose if condition else others.get(mnemonic)


def step_for(found: Instruction) -> Step:
    """What an instruction does that neither branches nor calls."""
    mnemonic, condition = found.mnemonic, found.condition_code
    operands = [operand(found, number) for number in range(found.op_count)]
    if mnemonic in _BINARY:
        return _binary(found, operands[0], operands[1] if operands[1:] else _Constant(1))
    if mnemonic in (Mnemonic.PUSH, Mnemonic.POP, Mnemonic.LEAVE):
        return _stack(mnemonic, operands[0] if operands else _register(Register.RBP))
    if mnemonic == Mnemonic.CDQE:
        half, whole = _register(Register.EAX), _register(Register.RAX)
        return lambda state: whole.write(state, *_extended(half.read(state), 32))
    if condition and len(operands) == 1:
        results = {True: (1, -1), False: (0, -1), None: (0, -2)}
        return lambda state: operands[0].write(state, *results[state.holds(condition)])
    return (len(operands) == 2 and _pair(found, *operands)) or _unknown(found)

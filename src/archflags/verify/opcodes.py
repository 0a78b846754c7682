"""The features that one instruction needs, from its opcode alone, without a disassembler.

Encodings: Intel SDM volume 2, chapter 2; AMD APM volume 3, chapter 1.
"""

from __future__ import annotations

import re
from functools import cache

from archflags.isa.features import Features
from archflags.tables import read_table

_PREFIXES = re.compile(rb"[\x26\x2e\x36\x3e\x64-\x67\xf0\xf2\xf3\x40-\x4f]*")
_IMPLIED_PREFIX = ("np", "66", "f3", "f2")
_ESCAPES = ((b"\x0f\x38", 2), (b"\x0f\x3a", 3), (b"\x0f", 1), (b"", 0))


def _key(code: bytes) -> str:
    """The fields that select an instruction, spelt as opcodes.txt explains."""
    body = _PREFIXES.sub(b"", code, count=1)
    prefixes = code[: len(code) - len(body)]
    body += bytes(6)
    if body[0] == 0xC5:  # The short VEX is the long one with map 1 and W clear.
        body = bytes([0xC4, 1, body[1] & 0x7F]) + body[2:]
    if body[0] == 0x62:
        kind, table, rest, length = "evex", body[1] & 7, body[4:], body[3] >> 5 & 3
    elif body[0] == 0xC4 or (body[0] == 0x8F and body[1] & 31 >= 8):
        kind = "vex" if body[0] == 0xC4 else "xop"
        table, rest, length = body[1] & 31, body[3:], body[2] >> 2 & 1
    else:
        escape, table = next(pair for pair in _ESCAPES if body.startswith(pair[0]))
        kind, rest, length = "legacy", body[len(escape) :], 0
    if kind == "legacy":
        prefix = next((f"{byte:x}" for byte in b"\xf2\xf3\x66" if byte in prefixes), "np")
        wide = int(prefixes[-1:] >= b"\x48" and prefixes[-1:] <= b"\x4f")
    else:
        prefix, wide = _IMPLIED_PREFIX[body[2] & 3], body[2] >> 7
    opcode, modrm = rest[:2]
    operand = f"{'r' if modrm >= 0xC0 else 'm'}{modrm >> 3 & 7}{modrm & 7}"
    return f"{kind} {table:x} {prefix} {opcode:02x} w{wide} l{length} {operand}"


@cache
def _rules() -> list[list[str]]:
    return read_table(__file__, "opcodes.txt")


def features_of(code: bytes) -> Features:
    """Empty where the bytes are no instruction of an extension that archflags knows."""
    key = _key(code)
    names = next((names for names, pattern in _rules() if re.match(pattern, key)), "-")
    return frozenset(names.split(",")) - {"-"}


def is_trap(code: bytes) -> bool:
    """UD0, UD1 or UD2: what `__builtin_trap` and its kin compile to."""
    return bool(re.match("legacy 1 .. (0b|b9|ff)", _key(code)))


def is_scalar_fma(code: bytes) -> bool:
    return bool(re.match("vex 2 66 [9ab][9bdf] w. l. m", _key(code)))

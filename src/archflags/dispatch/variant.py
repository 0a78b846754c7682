"""One tier's compile of the sources, with the look-ups that merging needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from archflags.binary.objects import Object, Place, Relocation, Section, Symbol
from archflags.binary.symbols import R_64, R_FROM_HERE, R_THROUGH_GOT, STT_FUNC

#: The same thing in each variant, or None where a variant lacks it.
Row = tuple[Symbol | None, ...]

#: Lists of constructors and destructors.
STARTERS = re.compile(r"\.((pre)?init_array|fini_array|ctors|dtors)\b")
#: Unwind tables and instrumentation describe a tier's own code, and take nobody's address.
BOOKKEEPING = re.compile(
    r"\.eh_frame|\.sframe|\.gcc_except_table|\.note"
    r"|__llvm|__sancov|__patchable|__mcount|__return_loc|asan_|xray_"
)


class Variant:
    def __init__(self, label: str, parsed: Object, path: Path) -> None:
        self.label = label
        #: A file with the same code, and with debug information if any was made.
        self.path = path
        self.sections, self.symbols = parsed
        # GCC's link-time optimisation gives its debug information global labels.
        named = (s for s in self.symbols if s.is_defined and not s.is_local)
        self.exports = {s.name: s for s in named if not s.section or s.section.is_loaded}
        self._functions = {s.place: s for s in self.symbols if s.type == STT_FUNC and s.is_code}

    def function_at(self, place: Place | None) -> Symbol | None:
        return self._functions.get(place) if place else None

    def listed_in(self, name: str) -> list[Symbol]:
        """The functions in a list of constructors or destructors, in order."""
        return [
            self.function_at(pointed_at(section, entry)) or entry.symbol
            for section in self.sections
            if section.name == name
            for entry in sorted(section.relocations, key=lambda entry: entry.offset)
        ]

    def program(self) -> Iterator[Section]:
        """The sections that hold the sources' own code and data."""
        for section in self.sections:
            is_table = BOOKKEEPING.match(section.name) or STARTERS.match(section.name)
            if section.is_loaded and not is_table:
                yield section

    def fingerprint(self) -> object:
        """Equal for variants that would run the same."""

        def named(symbol: Symbol) -> tuple[str, str | None, int]:
            return symbol.name, symbol.section.name if symbol.section else None, symbol.value

        sections = [
            (s.name, s.size, s.data, [(*r[:2], named(r.symbol), r.addend) for r in s.relocations])
            for s in self.sections
            if s.is_loaded and not s.name.startswith(".note")
        ]
        return sections, {(*named(symbol), symbol.size) for symbol in self.exports.values()}


def named_row(variants: Sequence[Variant], name: str) -> Row:
    return tuple(variant.exports.get(name) for variant in variants)


def lowest(row: Row) -> Symbol:
    """The row's symbol in the lowest variant that has one."""
    return next(symbol for symbol in reversed(row) if symbol)


def is_call(section: Section, relocation: Relocation) -> bool:
    """Whether this calls or jumps to its target, rather than taking its address."""
    if not section.is_code:
        return False
    opcode = section.data[max(relocation.offset - 2, 0) : relocation.offset].rjust(2, b"\0")
    if relocation.type in R_THROUGH_GOT:
        return opcode in (b"\xff\x15", b"\xff\x25")
    is_branch = opcode[1] in (0xE8, 0xE9) or (opcode[0] == 0x0F and opcode[1] >> 4 == 8)
    return is_branch and relocation.type in R_FROM_HERE


def pointed_at(section: Section, relocation: Relocation) -> Place | None:
    """Where a pointer or an address operand points. None for an entry of a table of offsets."""
    symbol = relocation.symbol
    if not section.is_code and relocation.type != R_64:
        return None
    # An operand counts from the end of its instruction.
    is_relative = relocation.type in (*R_FROM_HERE, *R_THROUGH_GOT)
    return symbol.section, symbol.value + relocation.addend + 4 * is_relative

"""Symbol tables and relocations, one Python object an entry."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from archflags.binary.file import (
    SHN_XINDEX,
    SHT_DYNSYM,
    SHT_SYMTAB,
    SHT_SYMTAB_SHNDX,
    ElfFile,
    Section,
)

STB_LOCAL, STB_GLOBAL, STB_WEAK, STB_GNU_UNIQUE = 0, 1, 2, 10
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE = 0, 1, 2, 3, 4
STT_TLS, STT_GNU_IFUNC = 6, 10
R_64, R_GLOB_DAT, R_JUMP_SLOT, R_RELATIVE, R_IRELATIVE = 1, 6, 7, 8, 37
R_FROM_HERE, R_THROUGH_GOT = (2, 4), (9, 41, 42)
R_DTPMOD64, R_DTPOFF64, R_TPOFF64 = 16, 17, 18
SHN_UNDEF, SHN_ABS, SHN_COMMON = 0, 0xFFF1, 0xFFF2
#: The size of a symbol, and that of a relocation.
ENTRY_SIZE = 24
_SYMBOL = "<IBBHQQ"


class Symbol(NamedTuple):
    name: str
    value: int
    size: int
    type: int
    binding: int
    visibility: int
    #: The number of its section, or SHN_UNDEF, SHN_ABS or SHN_COMMON.
    section: int


class Relocation(NamedTuple):
    offset: int
    type: int
    #: The symbol's place in the list from `read_symbols`.
    symbol: int
    addend: int


def _table(elf: ElfFile, kind: int) -> Section | None:
    return next((section for section in elf.sections if section.type == kind), None)


def _rows(elf: ElfFile, table: Section, layout: str) -> Iterator[tuple[int, ...]]:
    return elf.rows(layout, table.offset, table.size // ENTRY_SIZE, "the symbol table")


def _symbol(elf: ElfFile, names: int, row: tuple[int, ...]) -> Symbol:
    name, info, other, section, value, size = row
    return Symbol(elf.string(names + name), value, size, info & 15, info >> 4, other & 3, section)


def read_symbols(elf: ElfFile, kind: int = SHT_SYMTAB) -> list[Symbol]:
    """The whole table of this kind (SHT_SYMTAB or SHT_DYNSYM), in order; empty without one."""
    table = _table(elf, kind)
    if table is None:
        return []
    names = elf.section_number(table.link).offset
    symbols = [_symbol(elf, names, row) for row in _rows(elf, table, _SYMBOL)]
    if kind == SHT_SYMTAB and (wide := _table(elf, SHT_SYMTAB_SHNDX)):
        numbers = elf.rows("<I", wide.offset, len(symbols), "the symbol table")
        return [
            symbol._replace(section=number) if symbol.section == SHN_XINDEX else symbol
            for symbol, (number,) in zip(symbols, numbers, strict=True)
        ]
    return symbols


def read_relocations(elf: ElfFile, table: Section) -> list[Relocation]:
    """The entries of one SHT_RELA section."""
    rows = elf.rows("<QIIq", table.offset, table.size // ENTRY_SIZE, f"section {table.name}")
    return [Relocation(*row) for row in rows]


def function_at(elf: ElfFile, address: int) -> Symbol | None:
    """The function of a linked file that holds this address, if a symbol says so."""
    for table in filter(None, (_table(elf, SHT_SYMTAB), _table(elf, SHT_DYNSYM))):
        for place, (value, size) in enumerate(_rows(elf, table, "<8xQQ")):
            if value <= address and address - value < (size or 1):
                row = elf.unpack(_SYMBOL, table.offset + place * ENTRY_SIZE, "the symbol table")
                symbol = _symbol(elf, elf.section_number(table.link).offset, row)
                if symbol.type in (STT_FUNC, STT_GNU_IFUNC) and symbol.section != SHN_UNDEF:
                    return symbol
    return None

"""A relocatable object as a graph that can be edited: sections and symbols point at each other."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from archflags.binary import file as elf
from archflags.binary.symbols import (
    SHN_ABS,
    SHN_COMMON,
    SHN_UNDEF,
    STB_GLOBAL,
    STB_LOCAL,
    read_relocations,
    read_symbols,
)

SHF_MERGE, SHF_STRINGS, SHF_GROUP, SHF_GNU_RETAIN = 0x10, 0x20, 0x200, 0x200000

_SHT_LLVM_ADDRSIG, _SHT_LLVM_CALL_GRAPH_PROFILE = 0x6FFF4C03, 0x6FFF4C09
# These hold numbers of sections or symbols. The writer makes again those that are needed.
_TABLES = {
    *(0, elf.SHT_SYMTAB, elf.SHT_STRTAB, elf.SHT_RELA, elf.SHT_GROUP, elf.SHT_SYMTAB_SHNDX),
    *(_SHT_LLVM_ADDRSIG, _SHT_LLVM_CALL_GRAPH_PROFILE),
}


class Section:
    def __init__(self, header: elf.Section, data: bytes) -> None:
        self.name, self.type, self.flags = header.name, header.type, header.flags
        self.size, self.align, self.entry_size = header.size, header.align, header.entry_size
        self.data = data
        self.relocations: list[Relocation] = []
        self.link: Section | None = None
        #: If set, the section is written as a COMDAT group of its own, under this symbol.
        self.signature: Symbol | None = None

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & elf.SHF_ALLOC)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & elf.SHF_EXECINSTR)

    @property
    def is_constant(self) -> bool:
        return not self.flags & elf.SHF_WRITE or self.name.startswith(".data.rel.ro")


class Symbol:
    def __init__(
        self,
        name: str,
        value: int = 0,
        size: int = 0,
        type: int = 0,
        binding: int = STB_LOCAL,
        visibility: int = 0,
        section: Section | None = None,
        special: int = SHN_UNDEF,
    ) -> None:
        self.name, self.value, self.size, self.type = name, value, size, type
        self.binding, self.visibility, self.section = binding, visibility, section
        #: Without a section: SHN_UNDEF, SHN_ABS or SHN_COMMON.
        self.special = special

    @property
    def is_local(self) -> bool:
        return self.binding == STB_LOCAL

    @property
    def is_defined(self) -> bool:
        return self.section is not None or self.special != SHN_UNDEF

    @property
    def is_required(self) -> bool:
        """Another file must define it."""
        return self.binding == STB_GLOBAL and not self.is_defined

    @property
    def is_code(self) -> bool:
        return self.section is not None and self.section.is_code

    @property
    def place(self) -> Place:
        return self.section, self.value


Place = tuple[Section | None, int]


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: Symbol
    addend: int


class Object(NamedTuple):
    sections: list[Section]
    symbols: list[Symbol]


def read_object(path: Path) -> Object:
    file = elf.ElfFile(path.read_bytes(), str(path))
    sections = {
        header.number: Section(header, bytes(file.contents(header)))
        for header in file.sections
        if header.type not in _TABLES
    }
    symbols = []
    for name, value, size, kind, binding, visibility, number in read_symbols(file):
        special = number if number in (SHN_ABS, SHN_COMMON) else SHN_UNDEF
        section = None if special else sections.get(number)
        symbols.append(Symbol(name, value, size, kind, binding, visibility, section, special))
    for header in file.sections:
        if header.number in sections:
            sections[header.number].link = sections.get(header.link)
        elif header.type == elf.SHT_RELA and header.info in sections:
            sections[header.info].relocations = [
                Relocation(offset, kind, symbols[index], addend)
                for offset, kind, index, addend in read_relocations(file, header)
            ]
    return Object(list(sections.values()), symbols[1:])


def grouped_names(parsed: Object) -> set[str]:
    """The COMDAT symbols: inline functions, templates and their data."""
    return {
        symbol.name
        for symbol in parsed.symbols
        if not symbol.is_local and symbol.section and symbol.section.flags & SHF_GROUP
    }

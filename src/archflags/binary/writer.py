"""Writing an object out. https://refspecs.linuxfoundation.org/elf/gabi4+/contents.html"""

from __future__ import annotations

import struct

from archflags.binary import file as elf
from archflags.binary.objects import SHF_GROUP, Object, Symbol
from archflags.binary.symbols import ENTRY_SIZE, STT_SECTION

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")

# 64 bits, little-endian, version 1, and GNU's extensions.
_IDENTITY = elf.MAGIC + bytes([2, 1, 1, 3])
_X86_64, _GRP_COMDAT, _SHF_INFO_LINK, _SHN_LORESERVE = 62, 1, 0x40, 0xFF00
# The numbers of the tables that come first.
_STRINGS, _SYMBOLS = 1, 2


class _File:
    def __init__(self) -> None:
        self.body = bytearray(_HEADER.size)
        self.strings = bytearray(1)
        self.headers: dict[int, bytes] = {}

    def string(self, text: str) -> int:
        start = len(self.strings)
        self.strings += text.encode() + b"\0"
        return start if text else 0

    def add(
        self,
        number: int,
        name: str,
        kind: int,
        data: bytes | bytearray,
        flags: int = 0,
        size: int = 0,
        link: int = 0,
        info: int = 0,
        align: int = 8,
        entry: int = 0,
    ) -> None:
        label = self.string(name)
        self.body += bytes(-len(self.body) % 8)
        self.headers[number] = _SECTION.pack(
            label, kind, flags, 0, len(self.body), size or len(data), link, info, align, entry
        )
        self.body += data

    def finish(self) -> bytes:
        self.add(_STRINGS, ".strtab", elf.SHT_STRTAB, self.strings, align=1)
        self.body += bytes(-len(self.body) % 8)
        count = len(self.headers) + 1
        # A count too large for the file's header goes in section 0.
        small, large = (count, 0) if count < _SHN_LORESERVE else (0, count)
        self.headers[0] = _SECTION.pack(0, 0, 0, 0, 0, large, 0, 0, 0, 0)
        fields = (elf.ET_REL, _X86_64, 1, 0, 0, len(self.body), 0, _HEADER.size, 0, 0)
        _HEADER.pack_into(self.body, 0, _IDENTITY, *fields, _SECTION.size, small, _STRINGS)
        return b"".join([self.body, *(self.headers[number] for number in range(count))])


def object_bytes(source: Object) -> bytes:
    file = _File()
    grouped = [section for section in source.sections if section.signature]
    patched = [section for section in source.sections if section.relocations]
    # A group must come before its members.
    first_group = _SYMBOLS + 2
    first = first_group + len(grouped)
    numbers = {section: number for number, section in enumerate(source.sections, first)}
    tables = {section: number for number, section in enumerate(patched, first + len(numbers))}

    named = [symbol for symbol in source.symbols if symbol.type != STT_SECTION]
    symbols = [
        Symbol(""),
        *(Symbol("", type=STT_SECTION, section=section) for section in source.sections),
        *sorted(named, key=lambda symbol: not symbol.is_local),
    ]
    index = {symbol: place for place, symbol in enumerate(symbols)}
    for symbol in source.symbols:
        if symbol.type == STT_SECTION and symbol.section:
            index[symbol] = numbers[symbol.section] - first + 1

    entries, wide_numbers = bytearray(), bytearray()
    for symbol in symbols:
        number = numbers[symbol.section] if symbol.section else symbol.special
        is_wide = symbol.section is not None and number >= _SHN_LORESERVE
        wide_numbers += struct.pack("<I", number * is_wide)
        about = file.string(symbol.name), symbol.binding << 4 | symbol.type, symbol.visibility
        short = elf.SHN_XINDEX if is_wide else number
        entries += _SYMBOL.pack(*about, short, symbol.value, symbol.size)
    locals_ = sum(symbol.is_local for symbol in symbols)
    file.add(_SYMBOLS, ".symtab", elf.SHT_SYMTAB, entries, 0, 0, _STRINGS, locals_, 8, ENTRY_SIZE)
    file.add(3, ".symtab_shndx", elf.SHT_SYMTAB_SHNDX, wide_numbers, link=_SYMBOLS, entry=4)

    for number, section in enumerate(grouped, first_group):
        assert section.signature
        members = [numbers[section], *([tables[section]] if section in tables else [])]
        words = struct.pack(f"<{len(members) + 1}I", _GRP_COMDAT, *members)
        file.add(
            number, ".group", elf.SHT_GROUP, words, 0, 0, _SYMBOLS, index[section.signature], 4, 4
        )
    for section, number in numbers.items():
        in_group = SHF_GROUP if section.signature else 0
        file.add(
            *(number, section.name, section.type, section.data),
            flags=section.flags & ~SHF_GROUP | in_group,
            size=section.size,
            link=numbers[section.link] if section.link else 0,
            align=section.align,
            entry=section.entry_size,
        )
        if section.relocations:
            rows = b"".join(
                _RELOCATION.pack(
                    offset, kind, index[symbol] if symbol.name or symbol.section else 0, addend
                )
                for offset, kind, symbol, addend in section.relocations
            )
            file.add(
                *(tables[section], f".rela{section.name}", elf.SHT_RELA, rows),
                flags=_SHF_INFO_LINK | in_group,
                link=_SYMBOLS,
                info=number,
                entry=ENTRY_SIZE,
            )
    return file.finish()

"""A 64-bit x86 ELF file: its header, sections and segments. Every read is bounds-checked.

https://refspecs.linuxfoundation.org/elf/gabi4+/contents.html
"""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from archflags.errors import ArchflagsError

Buffer = bytes | mmap.mmap

MAGIC, BITCODE_MAGIC = b"\x7fELF", b"BC\xc0\xde"
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS = 2, 3, 4, 7, 8
SHT_DYNSYM, SHT_INIT_ARRAY, SHT_GROUP, SHT_SYMTAB_SHNDX = 11, 14, 17, 18
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
SHN_XINDEX = 0xFFFF
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_GNU_EH_FRAME = 1, 2, 3, 4, 0x6474E550
PT_TLS, PT_GNU_STACK, PT_GNU_RELRO = 7, 0x6474E551, 0x6474E552
PF_X, PF_W = 1, 2

_LONGEST_NAME = 1 << 16
_X86_64 = 62
_MACHINES = {
    3: "i386",
    8: "MIPS",
    20: "PowerPC",
    21: "PowerPC64",
    22: "s390",
    40: "ARM",
    _X86_64: "x32",
    183: "AArch64",
    190: "CUDA",
    224: "AMDGPU",
    243: "RISC-V",
    247: "BPF",
    258: "LoongArch",
}


class MalformedError(ArchflagsError):
    """The file is cut short, or contradicts itself."""

    def __init__(self, cause: str, file: str | None = None) -> None:
        hint = "Download or build the file again."
        super().__init__(f"truncated or malformed: {cause}", hint, file)
        self.detail = cause


class ForeignError(ArchflagsError):
    """A sound ELF file for another architecture."""

    def __init__(self, machine: str, file: str) -> None:
        super().__init__(f"built for {machine}, not for x86-64", file=file)
        self.machine = machine


class Section(NamedTuple):
    number: int
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    align: int


def as_text(raw: bytes | memoryview) -> str:
    return str(raw, "utf-8", "backslashreplace")


class ElfFile:
    """`size` bytes of `buffer` from `start`, so that an archive's member needs no copy."""

    def __init__(self, buffer: Buffer, name: str, start: int = 0, size: int | None = None) -> None:
        self.name = name
        self._buffer, self._start = buffer, start
        self.data = memoryview(buffer)[start:][:size]
        if self.data[:4] != MAGIC:
            raise ArchflagsError("it is not an ELF file", "Check the path.", name)
        bits, order = self.unpack("BB", 4, "the header")
        if bits not in (1, 2) or order not in (1, 2):
            raise self.malformed("the header names no word size or byte order")
        (machine,) = self.unpack("<H" if order == 1 else ">H", 18, "the header")
        if (bits, order, machine) != (2, 1, _X86_64):
            raise ForeignError(_MACHINES.get(machine, f"ELF machine {machine}"), name)
        header = self.unpack("<H6xQQQ8xH2xHH", 16, "the header")
        self.type: int = header[0]
        self.entry: int = header[1]
        self._segments_at, self._sections_at, self._segment_count = header[2:5]
        self._section_count, self._names_section = header[5:]

    def malformed(self, cause: str) -> MalformedError:
        return MalformedError(cause, self.name)

    def span(self, offset: int, size: int, what: str) -> memoryview:
        """Bytes by their place in the file."""
        if offset < 0 or size < 0 or offset + size > len(self.data):
            raise self.malformed(f"{what} runs past the end of the file")
        return self.data[offset : offset + size]

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.span(offset, struct.calcsize(layout), what))

    def rows(self, layout: str, offset: int, count: int, what: str) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self.span(offset, count * struct.calcsize(layout), what))

    def find(self, needle: bytes, offset: int, end: int) -> int:
        """The file offset of `needle` between two others, or -1."""
        end = min(end, len(self.data))
        found = self._buffer.find(needle, self._start + min(offset, end), self._start + end)
        return found if found < 0 else found - self._start

    def _bytes_at(self, offset: int) -> memoryview:
        end = self.find(b"\0", offset, offset + _LONGEST_NAME)
        return self.span(offset, _LONGEST_NAME, "a name") if end < 0 else self.data[offset:end]

    def string(self, offset: int) -> str:
        """The C string at a file offset."""
        return as_text(self._bytes_at(offset))

    def path(self, offset: int) -> str:
        """As `string`, but spelt as Python spells a file's name that is not UTF-8."""
        return str(self._bytes_at(offset), "utf-8", "surrogateescape")

    @cached_property
    def segments(self) -> list[Segment]:
        rows = self.rows("<IIQQQQQQ", self._segments_at, self._segment_count, "the segment table")
        return [Segment(*row) for row in rows]

    @cached_property
    def sections(self) -> list[Section]:
        if not self._sections_at:
            return []
        layout, what = "<IIQQQQIIQQ", "the section table"
        # Counts too large for the header are kept in section 0.
        first = self.unpack(layout, self._sections_at, what)
        rows = list(self.rows(layout, self._sections_at, self._section_count or first[5], what))
        names = first[6] if self._names_section == SHN_XINDEX else self._names_section
        if names >= len(rows):
            raise self.malformed("the section names are missing")
        return [
            Section(number, self.string(rows[names][4] + row[0]) if names else "", *row[1:])
            for number, row in enumerate(rows)
        ]

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def section_number(self, number: int) -> Section:
        if number >= len(self.sections):
            raise self.malformed(f"there is no section {number}")
        return self.sections[number]

    def segment(self, kind: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == kind), None)

    def contents(self, section: Section) -> memoryview:
        """A section's bytes; none for `.bss` and its kin."""
        if section.type == SHT_NOBITS:
            return self.data[:0]
        return self.span(section.offset, section.size, f"section {section.name}")

    @cached_property
    def loads(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.type == PT_LOAD]

    def offset_of(self, address: int) -> int | None:
        """Where in the file the loader finds this address."""
        for segment in self.loads:
            if 0 <= address - segment.address < segment.file_size:
                return address - segment.address + segment.offset
        return None

    def address_of(self, offset: int) -> int | None:
        """Where the loader puts this byte of the file, before any relocation."""
        for segment in self.loads:
            if 0 <= offset - segment.offset < segment.file_size:
                return offset - segment.offset + segment.address
        return None

    def read(self, address: int, size: int) -> memoryview:
        """Up to `size` bytes at an address; none if the file does not hold it."""
        offset = self.offset_of(address)
        return self.data[:0] if offset is None else self.data[offset : offset + size]

    @property
    def interpreter(self) -> str | None:
        segment = self.segment(PT_INTERP)
        return self.path(segment.offset) if segment and segment.file_size else None


def map_file(path: str | os.PathLike[str]) -> Buffer:
    """A file's bytes, paged in as they are used."""
    with open(path, "rb") as stream:
        if os.fstat(stream.fileno()).st_size == 0:
            return b""
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def open_elf(path: str | os.PathLike[str]) -> ElfFile:
    return ElfFile(map_file(path), os.fspath(path))

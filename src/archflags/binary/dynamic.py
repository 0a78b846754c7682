"""The dynamic section: what a file asks of the loader."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from archflags.binary.file import ET_EXEC, PT_DYNAMIC, ElfFile

DT_NEEDED, DT_PLTRELSZ, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ = 1, 2, 4, 5, 6, 7, 8
DT_INIT, DT_SONAME, DT_RPATH, DT_JMPREL, DT_INIT_ARRAY, DT_INIT_ARRAYSZ = 12, 14, 15, 23, 25, 27
DT_FINI, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, DT_FLAGS = 13, 26, 28, 30
DT_RUNPATH, DT_GNU_HASH, DT_VERSYM = 29, 0x6FFFFEF5, 0x6FFFFFF0
DT_RELR, DT_FLAGS_1, DT_VERNEED, DT_VERNEEDNUM = 36, 0x6FFFFFFB, 0x6FFFFFFE, 0x6FFFFFFF
DT_VERDEF = 0x6FFFFFFC

GLIBC_LOADER, MUSL_LOADER = "/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1"

_DF_1_PIE = 0x8000000
_VER_FLG_WEAK = 2
_MOST_ENTRIES = 4096


class VersionNeed(NamedTuple):
    library: str
    #: Such as `GLIBC_2.34`.
    version: str
    #: What the DT_VERSYM table holds for the symbols of this version.
    number: int


class Dynamic(NamedTuple):
    #: The last value of each tag. Empty for an object or a static executable.
    tags: dict[int, int]
    needed: tuple[str, ...] = ()
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    #: The symbol versions without which the loader refuses the file.
    versions: tuple[VersionNeed, ...] = ()
    #: The symbol versions that it offers to others, each with its number in the DT_VERSYM table.
    defined: Mapping[str, int] = {}


def table_offset(elf: ElfFile, tags: dict[int, int], tag: int) -> int:
    """The file offset of the table that a tag points to."""
    offset = elf.offset_of(tags[tag]) if tag in tags else None
    if offset is None:
        raise elf.malformed("the dynamic section points outside the file")
    return offset


def _version_needs(elf: ElfFile, tags: dict[int, int], names: int) -> list[VersionNeed]:
    what = "the table of symbol versions"
    needs = []
    offset, seen = table_offset(elf, tags, DT_VERNEED), 0
    for _ in range(min(tags.get(DT_VERNEEDNUM, 0), _MOST_ENTRIES)):
        count, library, first, following = elf.unpack("<2xHIII", offset, what)
        seen += count
        if seen > _MOST_ENTRIES:
            raise elf.malformed(f"{what} has no end")
        at = offset + first
        for _ in range(count):
            flags, number, name, step = elf.unpack("<4xHHII", at, what)
            if not flags & _VER_FLG_WEAK:
                needs.append(
                    VersionNeed(elf.path(names + library), elf.string(names + name), number)
                )
            at += step
        if not following:
            break
        offset += following
    return needs


def _defined_versions(elf: ElfFile, tags: dict[int, int], names: int) -> dict[str, int]:
    what, defined = "the table of symbol versions", {}
    offset = table_offset(elf, tags, DT_VERDEF)
    for _ in range(_MOST_ENTRIES):
        number, first, following = elf.unpack("<4xH6xII", offset, what)
        defined[elf.string(names + elf.unpack("<I", offset + first, what)[0])] = number
        if not following:
            break
        offset += following
    return defined


def read_dynamic(elf: ElfFile) -> Dynamic:
    """Read through the segment, as the loader does, so that section headers are not needed."""
    segment = elf.segment(PT_DYNAMIC)
    if segment is None:
        return Dynamic({})
    entries = []
    count = min(segment.file_size // 16, _MOST_ENTRIES)
    for tag, value in elf.rows("<QQ", segment.offset, count, "the dynamic section"):
        if not tag:
            break
        entries.append((tag, value))
    tags = dict(entries)
    if DT_STRTAB not in tags:
        return Dynamic(tags)
    names = table_offset(elf, tags, DT_STRTAB)

    def strings(wanted: int) -> list[str]:
        return [elf.path(names + value) for tag, value in entries if tag == wanted]

    def folders(wanted: int) -> tuple[str, ...]:
        return tuple(folder for path in strings(wanted) for folder in path.split(":") if folder)

    return Dynamic(
        tags,
        needed=tuple(strings(DT_NEEDED)),
        soname=next(iter(strings(DT_SONAME)), None),
        rpath=folders(DT_RPATH),
        runpath=folders(DT_RUNPATH),
        versions=tuple(_version_needs(elf, tags, names)) if DT_VERNEED in tags else (),
        defined=_defined_versions(elf, tags, names) if DT_VERDEF in tags else {},
    )


def is_executable(elf: ElfFile, dynamic: Dynamic) -> bool:
    """A program, where a library such as glibc may only be able to print its version."""
    if elf.type == ET_EXEC or dynamic.tags.get(DT_FLAGS_1, 0) & _DF_1_PIE:
        return True
    return elf.interpreter is not None and dynamic.soname is None


def is_musls(name: str) -> bool:
    """Whether a loader or a needed library is musl. glibc's libc.so is only a linker script."""
    return name == "libc.so" or "musl-x86_64" in name

"""The linked files of one build: their kinds and symbols, and which of the others each needs."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from archflags.binary.dynamic import (
    DT_VERSYM,
    is_executable,
    read_dynamic,
    table_offset,
)
from archflags.binary.file import (
    ET_DYN,
    ET_EXEC,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHT_DYNSYM,
    SHT_NOBITS,
    SHT_NOTE,
    SHT_RELA,
    ElfFile,
    Section,
    open_elf,
)
from archflags.binary.symbols import (
    ENTRY_SIZE,
    SHN_ABS,
    SHN_UNDEF,
    STB_LOCAL,
    Symbol,
    read_symbols,
)
from archflags.errors import ArchflagsError
from archflags.text import grouped

# What Python looks for in an extension: PEP 489, and from Python 3.15 also PEP 793.
HOOK = re.compile(r"(?:PyInit|PyModExport)(U?)_(\w+)")

_FIRST_VERSION, _NOT_DEFAULT = 2, 0x8000
# Each file has its own, and old linkers export them.
_FROM_THE_LINKER = {"_init", "_fini", "_end", "_edata", "_etext", "__bss_start", "_DYNAMIC"}
# Those of the C library, libtool and GLib.
_OPENERS = {"dlopen", "dlmopen", "lt_dlopen", "lt_dlopenext", "lt_dlopenadvise", "g_module_open"}


class Name(NamedTuple):
    """An exported symbol's identity."""

    text: str
    version: str = ""
    is_default: bool = True


class Binary:
    """A program or a shared library."""

    def __init__(self, name: str, path: Path, elf: ElfFile) -> None:
        self.name, self.path, self.elf = name, path, elf
        self.dynamic = read_dynamic(elf)
        self.is_program = is_executable(elf, self.dynamic)
        self.symbols = read_symbols(elf, SHT_DYNSYM)

    @cached_property
    def _version_numbers(self) -> list[int]:
        if DT_VERSYM not in self.dynamic.tags:
            return [1] * len(self.symbols)
        start = table_offset(self.elf, self.dynamic.tags, DT_VERSYM)
        return [row[0] for row in self.elf.rows("<H", start, len(self.symbols), "the versions")]

    @cached_property
    def versions(self) -> dict[int, str]:
        """The symbol versions that it defines, by number."""
        defined = self.dynamic.defined.items()
        return {number: name for name, number in defined if number >= _FIRST_VERSION}

    @cached_property
    def exports(self) -> dict[Name, int]:
        """The place in `symbols` of each symbol that it defines for others."""
        found = {}
        for place, symbol in enumerate(self.symbols):
            number = self._version_numbers[place]
            version = self.versions.get(number & ~_NOT_DEFAULT, "")
            is_marker = symbol.section == SHN_ABS and symbol.name in self.versions.values()
            if symbol.section == SHN_UNDEF or symbol.binding == STB_LOCAL or is_marker:
                continue
            if symbol.name not in _FROM_THE_LINKER:
                found[Name(symbol.name, version, not (version and number & _NOT_DEFAULT))] = place
        return found

    @cached_property
    def defined(self) -> frozenset[str]:
        return frozenset(name.text for name in self.exports)

    @cached_property
    def imports(self) -> dict[str, int]:
        """The place in `symbols` of each symbol that it needs."""
        undefined = (entry for entry in enumerate(self.symbols) if entry[1].section == SHN_UNDEF)
        return {symbol.name: place for place, symbol in undefined if symbol.name}

    @cached_property
    def loose_imports(self) -> dict[str, int]:
        """Those without a version, which would have tied them to a library at link time."""
        numbers = self._version_numbers
        return {name: at for name, at in self.imports.items() if numbers[at] < _FIRST_VERSION}

    @cached_property
    def relocation_types(self) -> dict[int, set[int]]:
        """How its code and data refer to each of `symbols`, by place."""
        types: dict[int, set[int]] = {}
        for table in self.elf.sections:
            if table.type == SHT_RELA and table.flags & SHF_ALLOC:
                count = table.size // ENTRY_SIZE
                for kind, place in self.elf.rows("<8xII8x", table.offset, count, "relocations"):
                    if place:
                        types.setdefault(place, set()).add(kind)
        return types

    @property
    def opens_libraries(self) -> bool:
        return not _OPENERS.isdisjoint(self.imports)

    @property
    def run_path(self) -> tuple[str, ...]:
        """The dynamic loader ignores RPATH where there is a RUNPATH."""
        return self.dynamic.runpath or self.dynamic.rpath

    @property
    def symbol_table(self) -> Section:
        return next(section for section in self.elf.sections if section.type == SHT_DYNSYM)

    def is_code(self, symbol: Symbol) -> bool:
        return bool(self.elf.section_number(symbol.section).flags & SHF_EXECINSTR)

    @cached_property
    def is_extension(self) -> bool:
        path = PurePosixPath(self.name)
        module = path.name.partition(".")[0]
        if module == "__init__":
            module = path.parent.name
        return path.suffix == ".so" and any(
            hook[2] == module.replace("-", "_") or (hook[1] and not module.isascii())
            for hook in filter(None, map(HOOK.fullmatch, self.defined))
        )

    def fingerprint(self, folders: Iterable[bytes]) -> bytes:
        """Equal for files that behave the same, though they were built in different folders.

        Only what is loaded counts: debug data records the flags, and the build ID covers that.
        """
        elf, digest = self.elf, hashlib.sha256()
        loaded = [part for part in elf.sections if part.flags & SHF_ALLOC and part.type != SHT_NOTE]
        pattern = re.compile(b"|".join(map(re.escape, folders)))
        for contents in [elf.contents(part) for part in loaded] or [elf.data]:
            digest.update(pattern.sub(b"", contents))
        digest.update(repr([(part.address, part.size) for part in loaded]).encode())
        return digest.digest()


def read_binary(name: str, path: Path) -> Binary | None:
    """None for what no dynamic loader or kernel would run, such as a GPU's code or debug data."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        elf = open_elf(path)
        if elf.type not in (ET_DYN, ET_EXEC):
            return None
        if any(part.flags & SHF_EXECINSTR and part.type == SHT_NOBITS for part in elf.sections):
            return None
        return Binary(name, path, elf)
    except ArchflagsError:
        return None


def read_binaries(files: Mapping[str, Path]) -> dict[str, Binary]:
    return {name: found for name in sorted(files) if (found := read_binary(name, files[name]))}


def find_links(binaries: Mapping[str, Binary]) -> dict[str, dict[str, list[str]]]:
    """For each file and each name in its DT_NEEDED, the files that may answer to that name."""
    by_file = grouped(binaries, posixpath.basename)
    by_soname = grouped(binaries, lambda name: binaries[name].dynamic.soname)
    return {
        name: {
            needed: [*by_file.get(posixpath.basename(needed), []), *by_soname.get(needed, [])]
            for needed in binary.dynamic.needed
        }
        for name, binary in binaries.items()
    }


def is_privileged(path: Path) -> bool:
    with suppress(OSError):
        return bool(os.getxattr(path, "security.capability"))
    return bool(path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID))


def reached(graph: Mapping[str, Iterable[str]], starts: Iterable[str]) -> set[str]:
    seen, waiting = set(), list(starts)
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting.extend(graph.get(name, ()))
    return seen

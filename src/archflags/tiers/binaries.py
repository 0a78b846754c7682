"""The linked files of one build: what each exports, and which of the others it needs."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from archflags.binary.dynamic import Dynamic, read_dynamic
from archflags.binary.file import (
    ET_DYN,
    ET_EXEC,
    SHF_ALLOC,
    SHT_DYNSYM,
    SHT_NOTE,
    ElfFile,
    open_elf,
)
from archflags.binary.search import Lookup, search_path, wheel_location
from archflags.binary.symbols import SHN_ABS, SHN_UNDEF, STB_GLOBAL, Symbol, read_symbols
from archflags.errors import ArchflagsError
from archflags.text import grouped
from archflags.tiers.builder import Build

# What Python looks for in an extension: PEP 489, and from Python 3.15 also PEP 793.
HOOK = re.compile(r"(?:PyInit|PyModExport)(U?)_(\w+)")


class Binary(NamedTuple):
    name: str
    #: Equal for files that behave the same.
    fingerprint: bytes
    dynamic: Dynamic
    #: Its own definitions: not the weak ones, which every user of a template has.
    exports: tuple[Symbol, ...]
    imports: frozenset[str]
    is_extension: bool

    @property
    def location(self) -> str:
        return wheel_location(self.name)


def _fingerprint(elf: ElfFile, build: Build) -> bytes:
    """Only what is loaded counts: debug data records the flags, and the build ID covers that."""
    loaded = [part for part in elf.sections if part.flags & SHF_ALLOC and part.type != SHT_NOTE]
    digest = hashlib.sha256()
    for contents in [elf.contents(part) for part in loaded] or [elf.data]:
        digest.update(build.without_paths(bytes(contents)))
    digest.update(repr([(part.address, part.size) for part in loaded]).encode())
    return digest.digest()


def _is_extension(name: str, exports: tuple[Symbol, ...]) -> bool:
    path = PurePosixPath(name)
    module = path.name.partition(".")[0]
    if module == "__init__":
        module = path.parent.name
    hooks = filter(None, (HOOK.fullmatch(symbol.name) for symbol in exports))
    return path.suffix == ".so" and any(
        hook[2] == module.replace("-", "_") or (hook[1] and not module.isascii()) for hook in hooks
    )


def _read(name: str, build: Build) -> Binary | None:
    try:
        elf = open_elf(build.files[name])
        if elf.type not in (ET_DYN, ET_EXEC):
            return None
        symbols = [s for s in read_symbols(elf, SHT_DYNSYM) if s.binding == STB_GLOBAL]
        exports = tuple(s for s in symbols if s.section not in (SHN_UNDEF, SHN_ABS))
        return Binary(
            name,
            _fingerprint(elf, build),
            read_dynamic(elf),
            exports,
            frozenset(s.name for s in symbols if s.section == SHN_UNDEF),
            _is_extension(name, exports),
        )
    except ArchflagsError:
        # Not ELF, a GPU's code or a broken sample: data, as far as a loader is concerned.
        return None


def read_binaries(build: Build) -> dict[str, Binary]:
    return {name: binary for name in sorted(build.files) if (binary := _read(name, build))}


def folder_of(name: str) -> str:
    return posixpath.dirname(wheel_location(name))


class _Installed:
    """One build's files, as a root for the library search."""

    def __init__(self, binaries: Iterable[Binary]) -> None:
        self._by_location = {binary.location: binary for binary in binaries}

    def find(self, location: str) -> Binary | None:
        return self._by_location.get(location)


def find_links(binaries: dict[str, Binary]) -> dict[str, dict[str, str]]:
    """For each file, the one that answers each DT_NEEDED name, where the build has one."""
    root = _Installed(binaries.values())
    by_file = grouped(binaries, posixpath.basename)
    by_soname = grouped(binaries, lambda name: binaries[name].dynamic.soname)
    links: dict[str, dict[str, str]] = {name: {} for name in binaries}
    for name, binary in binaries.items():
        for needed in binary.dynamic.needed:
            namesakes = by_file.get(posixpath.basename(needed)) or by_soname.get(needed, [])
            if found := Lookup(root, binary, needed, search_path(binary)).found:
                links[name][needed] = found.name
            # Off the search path, a library is found because something has loaded it before.
            elif len(namesakes) == 1:
                links[name][needed] = namesakes[0]
    return links

"""The linked files of one build: what each exports, and which of the others it needs."""

from __future__ import annotations

import hashlib
import posixpath
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from archflags.elf.dynamic import Dynamic, read_dynamic
from archflags.elf.file import (
    ET_DYN,
    ET_EXEC,
    SHF_ALLOC,
    SHT_DYNSYM,
    SHT_NOTE,
    ElfFile,
    open_elf,
)
from archflags.elf.symbols import SHN_ABS, SHN_UNDEF, STB_GLOBAL, Symbol, read_symbols
from archflags.errors import ArchflagsError
from archflags.text import grouped
from archflags.wheel.archive import installed_path
from archflags.wheel.model import Build

# What Python looks for in an extension: PEP 489, and from Python 3.15 also PEP 793.
HOOK = re.compile(r"(?:PyInit|PyModExport)(U?)_(\w+)")


class Binary(NamedTuple):
    #: Equal for files that behave the same.
    fingerprint: bytes
    dynamic: Dynamic
    #: Its own definitions: not the weak ones, which every user of a template has.
    exports: tuple[Symbol, ...]
    imports: frozenset[str]
    is_extension: bool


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
    return posixpath.dirname(installed_path(name)) or "."


def searched_folders(name: str, dynamic: Dynamic) -> list[str]:
    """The folders of site-packages in which a member looks for its libraries."""
    relative = (re.fullmatch(r"\$\{?ORIGIN\}?(.*)", at) for at in dynamic.runpath or dynamic.rpath)
    return [posixpath.normpath(folder_of(name) + found[1]) for found in relative if found]


def find_links(binaries: dict[str, Binary]) -> dict[str, dict[str, str]]:
    """For each member, the member that answers each DT_NEEDED name, where the wheel has one."""
    by_file = grouped(binaries, posixpath.basename)
    by_soname = grouped(binaries, lambda name: binaries[name].dynamic.soname)
    links: dict[str, dict[str, str]] = {}
    for name, binary in binaries.items():
        links[name] = {}
        folders = searched_folders(name, binary.dynamic)
        for needed in binary.dynamic.needed:
            candidates = by_file.get(posixpath.basename(needed)) or by_soname.get(needed, [])
            on_path = [other for at in folders for other in candidates if folder_of(other) == at]
            # Off the search path, a library is found because something has loaded it before.
            if on_path or len(candidates) == 1:
                links[name][needed] = (on_path or candidates)[0]
    return links

"""The loader that an image or a root brings, and the folders that it searches there."""

from __future__ import annotations

import os
import posixpath
import re
import struct
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from archflags.audit.binary import Needs
from archflags.audit.bundle import Binary, Bundle
from archflags.audit.contents.tree import Tree
from archflags.binary.dynamic import GLIBC_LOADER, MUSL_LOADER
from archflags.text import Version, parse_version

_MUSL_FOLDERS = ("/lib", "/usr/local/lib", "/usr/lib")
_CACHE_MAGIC, _X86_64_LIBRARY = b"glibc-ld.so.cache1.1", 0x303


class Facts(NamedTuple):
    #: None for a loader that is neither glibc's nor musl's, such as gcompat's.
    libc: str | None
    #: Before 2.33, glibc's loader does not state it.
    version: Version = ()
    #: Those that were built into it.
    folders: tuple[str, ...] = ()


def _loader_facts(data: bytes) -> Facts:
    if b"musl libc" in data:
        found = re.search(rb"\0(1\.[0-9]+\.[0-9]+)", data)
        return Facts("musl", parse_version(found[1].decode()) if found else (), _MUSL_FOLDERS)
    if b"ld.so.cache" not in data:
        return Facts(None)
    found = re.search(rb"release version ([0-9]+\.[0-9]+)", data)
    folders = re.findall(rb"(?<![\w/.%-])((?:/[\w.+-]+)*/lib[\w/.+-]*)/(?=\0)", data)
    version = parse_version(found[1].decode()) if found else ()
    return Facts("glibc", version, tuple(dict.fromkeys(map(os.fsdecode, folders))))


def _cached_paths(data: bytes) -> dict[str, list[str]]:
    """ld.so.cache, as glibc's dl-cache.h lays it out: the paths of each library's name."""
    paths: dict[str, list[str]] = {}
    data = data[max(data.find(_CACHE_MAGIC), 0) :]
    if not data.startswith(_CACHE_MAGIC):
        return paths
    rows = data[48 : 48 + 24 * int.from_bytes(data[20:24], "little")]
    for flags, *places in struct.iter_unpack("<III12x", rows[: len(rows) // 24 * 24]):
        name, path = (os.fsdecode(data[at : at + 4096].partition(b"\0")[0]) for at in places)
        if flags == _X86_64_LIBRARY:
            paths.setdefault(name, []).append(path)
    return paths


def brings_loader(tree: Tree) -> bool:
    """Whether a tree is the root of a system, and not just something that is installed on one."""
    return tree.is_folder("/etc") and any(map(tree.find, (GLIBC_LOADER, MUSL_LOADER)))


def _matching(tree: Tree, pattern: str) -> list[str]:
    folder, name = posixpath.split(pattern)
    names = tree.names(tree.resolve(folder))
    return [f"{folder}/{found}" for found in names if fnmatchcase(found, name)]


class OwnLoader:
    def __init__(self, system: Bundle, binary: Binary, location: str) -> None:
        self._system, self.binary, self._location = system, binary, location
        self._facts = system.store.from_bytes(binary.file, _loader_facts)
        self.libc = self._facts.libc

    def _text(self, location: str) -> str | None:
        file = self._system.tree.find(location)
        return os.fsdecode(self._system.store.from_bytes(file, bytes)) if file else None

    @cached_property
    def version(self) -> Version:
        libraries = (self._system.find(f"{folder}/libc.so.6") for folder in self.folders)
        libc = None if self._facts.version else next(filter(None, libraries), None)
        named = libc.dynamic.defined if libc else ()
        return max(map(parse_version, named), default=self._facts.version)

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """Those that it searches last."""
        prefix = posixpath.dirname(posixpath.dirname(self._location)).rstrip("/")
        listed = self._text(f"{prefix}/etc/ld-musl-x86_64.path") if self.libc == "musl" else None
        return self._facts.folders if listed is None else tuple(re.findall(r"[^:\n]+", listed))

    @cached_property
    def cache(self) -> dict[str, list[str]] | None:
        """None if there is none."""
        file = self._system.tree.find("/etc/ld.so.cache") if self.libc == "glibc" else None
        return self._system.store.from_bytes(file, _cached_paths) if file else None

    @cached_property
    def configured(self) -> list[str]:
        """The folders of ld.so.conf. The loader knows them only through ldconfig's cache."""
        folders, files = [], ["/etc/ld.so.conf"] if self.libc == "glibc" else []
        for file in files:
            for line in (self._text(file) or "").splitlines():
                first, *rest = line.partition("#")[0].split() or [""]
                if first.startswith("/"):
                    folders.append(" ".join([first, *rest]).partition("=")[0].rstrip("/"))
                for pattern in rest if first == "include" else ():
                    whole = posixpath.join(posixpath.dirname(file), pattern)
                    found = map(self._system.tree.resolve, _matching(self._system.tree, whole))
                    files += [one for one in found if one not in files]
        return folders

    @cached_property
    def preloaded(self) -> list[str]:
        listed = self._text("/etc/ld.so.preload") if self.libc == "glibc" else None
        names = f"{self._system.environment.get('LD_PRELOAD', '')} {listed or ''}"
        return re.findall(r"[^:\s]+", names)


class OwnLoaders:
    def __init__(self, system: Bundle) -> None:
        self._system = system
        self._at: dict[str, OwnLoader | None] = {}

    def at(self, location: str) -> OwnLoader | None:
        if location not in self._at:
            binary = self._system.find(location)
            self._at[location] = OwnLoader(self._system, binary, location) if binary else None
        return self._at[location]

    def of(self, needs: Needs) -> OwnLoader | None:
        """The one that a program names. For a library, the usual one of its C library."""
        if needs.interpreter and not needs.dynamic.soname:
            return self.at(needs.interpreter)
        usual = (MUSL_LOADER, GLIBC_LOADER) if needs.libc == "musl" else (GLIBC_LOADER, MUSL_LOADER)
        return next(filter(None, map(self.at, usual)), None) or self._unusual

    @cached_property
    def _unusual(self) -> OwnLoader | None:
        """Nix and Guix keep their loaders elsewhere."""
        named = (one.needs.interpreter for one in self._system.binaries if one.needs)
        return next(filter(None, map(self.at, filter(None, named))), None)

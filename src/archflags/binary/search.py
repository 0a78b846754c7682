"""Finding the libraries of a file within a root, as ld.so(8) does.

LD_LIBRARY_PATH does not count, since a file cannot rely on it.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

from archflags.binary.dynamic import Dynamic

#: A stand-in for site-packages, deep enough for `..` to lead out of it.
SITE = "/prefix/lib/python/site-packages"

_MOST_LINKS = 40


class Located(Protocol):
    @property
    def location(self) -> str:
        """The file's absolute path within its root, from which `$ORIGIN` starts."""

    @property
    def dynamic(self) -> Dynamic: ...


File = TypeVar("File", bound=Located)
File_co = TypeVar("File_co", bound=Located, covariant=True)


class Root(Protocol[File_co]):
    """The files that a process sees: this machine's, an unpacked tree's, or a wheel's."""

    def find(self, location: str) -> File_co | None:
        """The library at an absolute path, if the loader would accept it."""


class Folder(NamedTuple):
    path: str
    #: As the RPATH or RUNPATH has it.
    spelled: str

    @classmethod
    def of(cls, spelled: str, file: Located) -> Folder:
        origin = posixpath.dirname(file.location)
        path = spelled.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
        return cls(posixpath.normpath(path), spelled)


class Lookup(Generic[File]):
    """One DT_NEEDED entry: where the loader looks for it, and what it finds there."""

    def __init__(self, root: Root[File], by: File, needed: str, searched: list[Folder]) -> None:
        within, name = posixpath.split(needed)
        self.by, self.needed = by, needed
        self.folders = [Folder.of(within, by)] if within else searched
        self.found: File | None = None
        self.found_in: Folder | None = None
        for folder in self.folders:
            if posixpath.isabs(folder.path) and (file := root.find(f"{folder.path}/{name}")):
                self.found, self.found_in = file, folder
                break


def search_path(file: Located, inherited: Iterable[Folder] = ()) -> list[Folder]:
    """A file's RUNPATH; or else its RPATH, and then that of the files that led to it."""
    own = [Folder.of(spelled, file) for spelled in file.dynamic.runpath or file.dynamic.rpath]
    return own if file.dynamic.runpath else [*own, *inherited]


def load(root: Root[File], start: File) -> tuple[list[File], list[Lookup[File]]]:
    """The files that loading `start` brings in, itself first, and the search for each name."""
    loaded, lookups, names = [start], [], set[str | None]()
    inherited: dict[str, list[Folder]] = {start.location: []}
    for file in loaded:
        names.add(file.dynamic.soname)
        searched = search_path(file, inherited[file.location])
        passed_on = inherited[file.location] if file.dynamic.runpath else searched
        for needed in file.dynamic.needed:
            if needed not in names:
                names.add(needed)
                lookups.append(Lookup(root, file, needed, searched))
                if (found := lookups[-1].found) and found.location not in inherited:
                    inherited[found.location] = passed_on
                    loaded.append(found)
    return loaded, lookups


def resolve_within(top: str, location: str) -> str | None:
    """A path without its links, as a process chrooted to `top` sees it; None if they loop."""
    resolved, pending, links = "/", location.split("/")[::-1], 0
    while pending:
        path = posixpath.normpath(posixpath.join(resolved, pending.pop()))
        if not os.path.islink(top.rstrip("/") + path):
            resolved = path
        elif (links := links + 1) > _MOST_LINKS:
            return None
        else:
            target = os.readlink(top.rstrip("/") + path)
            resolved = "/" if target.startswith("/") else resolved
            pending += target.split("/")[::-1]
    return resolved


def wheel_location(member: str) -> str:
    """Where a wheel's member lands when the wheel is installed into SITE."""
    folders = {"platlib": "", "purelib": "", "data": "../../../", "scripts": "../../../bin/"}
    path = re.sub(rf"^[^/]+\.data/({'|'.join(folders)})/", lambda found: folders[found[1]], member)
    return posixpath.normpath(f"{SITE}/{path}")

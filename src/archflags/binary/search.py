"""Finding the libraries of a file within a root, as ld.so(8) does."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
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


def resolve_links(read_link: Callable[[str], str | None], location: str) -> str | None:
    """A path without its links, in a root that neither they nor `..` leave; None if they loop."""
    resolved, pending, links = "", location.split("/")[::-1], 0
    while pending:
        name = pending.pop()
        if name in ("", ".", ".."):
            resolved = resolved.rpartition("/")[0] if name == ".." else resolved
        elif (target := read_link(f"{resolved}/{name}")) is None:
            resolved = f"{resolved}/{name}"
        elif (links := links + 1) > _MOST_LINKS:
            return None
        else:
            resolved = "" if target.startswith("/") else resolved
            pending += target.split("/")[::-1]
    return resolved or "/"


def wheel_location(member: str) -> str:
    """Where a wheel's member lands when the wheel is installed into SITE."""
    folders = {"platlib": "", "purelib": "", "data": "../../../", "scripts": "../../../bin/"}
    path = re.sub(rf"^[^/]+\.data/({'|'.join(folders)})/", lambda found: folders[found[1]], member)
    return posixpath.normpath(f"{SITE}/{path}")

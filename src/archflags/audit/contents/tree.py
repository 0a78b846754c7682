"""Files by their absolute paths, with links that never lead out: on disk, or in an archive."""

from __future__ import annotations

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archflags.audit.contents.formats import Format, format_of
from archflags.binary.search import resolve_links

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"


class File(NamedTuple):
    format: Format
    size: int = 0
    executable: bool = False
    #: For a member that the audit may read: the SHA-256 by which the store finds it.
    digest: str = ""
    #: For a file on disk.
    path: str = ""
    #: In an image, the number of the layer that it came from, counted from 1.
    layer: int = 0


class Link(NamedTuple):
    target: str
    is_hard: bool = False


#: An archive's members, in order. None stands for a folder.
Listing = list[tuple[str, "File | Link | None"]]
_Folder = dict[str, "_Folder | File | Link"]


class Tree(ABC):
    """Only `resolve` and `find` follow links. The other methods take what `resolve` gives."""

    @abstractmethod
    def link(self, location: str) -> str | None: ...

    @abstractmethod
    def file(self, location: str) -> File | None: ...

    @abstractmethod
    def is_folder(self, location: str) -> bool: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]: ...

    def resolve(self, location: str) -> str:
        """The path without its links; `/` if they loop."""
        return "/" if "\0" in location else resolve_links(self.link, location) or "/"

    def find(self, location: str) -> File | None:
        return self.file(self.resolve(location))

    def walk(self, top: str = "/") -> Iterator[tuple[str, File]]:
        """Every file beneath a folder, in the order of their names."""
        pending = [top]
        while pending:
            location = pending.pop()
            if file := self.file(location):
                yield location, file
            elif self.is_folder(location):
                folder = location.rstrip("/")
                pending += [f"{folder}/{name}" for name in reversed(self.names(location))]


def file_on_disk(path: str, status: os.stat_result) -> File:
    try:
        with open(path, "rb", buffering=0) as stream:
            form = format_of(path, lambda size: os.pread(stream.fileno(), size, 0))
    except PermissionError:
        form = Format.NO_ACCESS
    return File(form, status.st_size, bool(status.st_mode & 0o111), path=path)


class DiskTree(Tree):
    """A folder that stands for `/`."""

    def __init__(self, top: str) -> None:
        self._top = top.rstrip("/")

    def _status(self, location: str) -> os.stat_result | None:
        try:
            return os.lstat(self._top + location)
        except OSError:
            return None

    def link(self, location: str) -> str | None:
        try:
            return os.readlink(self._top + location)
        except OSError:
            return None

    def file(self, location: str) -> File | None:
        path, status = self._top + location, self._status(location)
        if status and stat.S_ISDIR(status.st_mode) and not os.access(path, os.R_OK | os.X_OK):
            return File(Format.NO_ACCESS, path=path)
        return file_on_disk(path, status) if status and stat.S_ISREG(status.st_mode) else None

    def is_folder(self, location: str) -> bool:
        status = self._status(location)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def names(self, folder: str) -> list[str]:
        # In a running system's root, these hold the kernel's files.
        if folder in ("/proc", "/sys") and os.path.ismount(self._top + folder):
            return []
        try:
            return sorted(os.listdir(self._top + folder))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []


def absolute(name: str) -> str:
    """Where a member lands. As in a chroot, `..` stops at the top."""
    return posixpath.normpath(f"/{name.lstrip('/')}")


class ListedTree(Tree):
    """What unpacking archives over one another would leave."""

    def __init__(self) -> None:
        self._root: _Folder = {}

    def _node(self, location: str) -> _Folder | File | Link | None:
        node: _Folder | File | Link | None = self._root
        for name in filter(None, location.split("/")):
            node = node.get(name) if isinstance(node, dict) else None
        return node

    def link(self, location: str) -> str | None:
        node = self._node(location)
        return node.target if isinstance(node, Link) else None

    def file(self, location: str) -> File | None:
        node = self._node(location)
        return node if isinstance(node, File) else None

    def is_folder(self, location: str) -> bool:
        return isinstance(self._node(location), dict)

    def names(self, folder: str) -> list[str]:
        node = self._node(folder)
        return sorted(node) if isinstance(node, dict) else []

    def sole_folder(self) -> ListedTree | None:
        """What is in its one folder, if it holds nothing else."""
        inner = ListedTree()
        match list(self._root.values()):
            case [dict() as folder]:
                inner._root = folder
                return inner
        return None

    def _made_folder(self, location: str) -> _Folder:
        if isinstance(found := self._node(location), dict):
            return found
        folder = self._root
        for name in filter(None, self.resolve(location).split("/")):
            inner = folder.get(name)
            if not isinstance(inner, dict):
                inner = folder[name] = {}
            folder = inner
        return folder

    def add(self, members: Iterable[tuple[str, File | Link | None]], layer: int = 0) -> None:
        for member, node in members:
            parent, _, name = absolute(member).rpartition("/")
            if isinstance(node, Link) and node.is_hard:
                node = self.find(absolute(node.target)) or File(Format.OTHER)
            if not name or (layer and name.startswith(_WHITEOUT)):
                continue
            folder = self._made_folder(parent)
            if isinstance(node, File):
                folder[name] = File(node.format, node.size, node.executable, node.digest, "", layer)
            elif node or not isinstance(folder.get(name), dict):
                folder[name] = node or {}

    def add_layer(self, members: Listing, layer: int) -> None:
        """Its whiteouts hide only what lower layers hold, wherever they stand in it.

        https://github.com/opencontainers/image-spec/blob/main/layer.md#whiteouts
        """
        # A folder of this layer takes the place of a link, so no whiteout goes through that.
        self.add((member for member in members if member[1] is None), layer)
        for member in [member for member, _ in members if _WHITEOUT in member]:
            parent, _, name = absolute(member).rpartition("/")
            if name == _OPAQUE:
                self._made_folder(parent).clear()
            elif name.startswith(_WHITEOUT):
                self._made_folder(parent).pop(name.removeprefix(_WHITEOUT), None)
        self.add(members, layer)

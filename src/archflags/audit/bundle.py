"""Files that ship together: one wheel, or the files and folders that were named."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from archflags.audit.binary import NATIVE_MAGICS, Needs, UnreadableError, read_needs
from archflags.audit.model import UNKNOWN, Finding, Kind
from archflags.binary.dynamic import Dynamic
from archflags.binary.file import ForeignError, MalformedError
from archflags.binary.search import resolve_within
from archflags.files import MIB
from archflags.isa.levels import Target

#: How much of a Python file is searched.
LARGEST_SOURCE = 4 * MIB


@dataclass(eq=False)
class Binary:
    #: As reports show it.
    name: str
    #: Where its bytes are.
    path: str
    #: Where it lies once installed, which `$ORIGIN` starts from.
    location: str
    #: None if it could not be read.
    needs: Needs | None = None
    error: ForeignError | MalformedError | UnreadableError | None = None

    @classmethod
    def read(cls, name: str, path: str, location: str) -> Binary:
        try:
            return cls(name, path, location, read_needs(path, name))
        except (ForeignError, MalformedError, UnreadableError) as error:
            return cls(name, path, location, error=error)

    @property
    def dynamic(self) -> Dynamic:
        return self.needs.dynamic if self.needs else Dynamic({})

    @property
    def file_name(self) -> str:
        return os.path.basename(self.location)

    @property
    def problem(self) -> Finding | None:
        error = self.error
        return Finding(UNKNOWN, error.cause, error.hint, kind=Kind.UNREAD) if error else None


def is_system_folder(path: str) -> bool:
    """Whether the loader searches it by default. This machine's says nothing of a host's."""
    return bool(re.fullmatch(r"(/usr)?/lib(64)?(/x86_64-linux-gnu)?", path))


def starts_with(path: str, magics: tuple[bytes, ...]) -> bool:
    with open(path, "rb") as stream:
        return stream.read(8).startswith(magics)


@dataclass
class Bundle:
    binaries: list[Binary]
    #: The text of its Python files, read only when a verdict hangs on them.
    sources: Callable[[], Iterator[bytes]]
    #: For each fleet wheel in it, the locations of the files that each tier loads, best first.
    manifests: list[dict[Target, list[str]]]
    #: The path of the wheel; None for files on disk.
    wheel: str | None = None
    #: For files on disk, the folder that stands for `/`.
    root: str = "/"
    _by_location: dict[str, Binary | None] = field(init=False)

    def __post_init__(self) -> None:
        self._by_location = {binary.location: binary for binary in self.binaries}

    def find(self, location: str) -> Binary | None:
        """The x86-64 file at a path. On disk, it need not be among those that were named."""
        if "\0" in location:
            return None
        real = location if self.wheel else resolve_within(self.root, location) or "/"
        is_this_machines = self.root == "/" and is_system_folder(os.path.dirname(location))
        if real not in self._by_location and not self.wheel and not is_this_machines:
            path = self.root.rstrip("/") + real
            readable = os.path.isfile(path) and os.access(path, os.R_OK)
            is_native = readable and starts_with(path, NATIVE_MAGICS)
            self._by_location[real] = Binary.read(real, path, real) if is_native else None
        found = self._by_location.get(real)
        return None if found and isinstance(found.error, ForeignError) else found

    def mentions(self, is_mention: Callable[[bytes], object]) -> bool:
        return any(map(is_mention, self.sources()))

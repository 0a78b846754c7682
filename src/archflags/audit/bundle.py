"""Files that ship together: one wheel, or the files and folders that were named."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from archflags.audit.binary import NATIVE_MAGICS, Needs, UnreadableError, read_needs
from archflags.audit.model import UNKNOWN, Finding
from archflags.elf.file import ForeignError, MalformedError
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
    def file_name(self) -> str:
        return os.path.basename(self.location)

    @property
    def problem(self) -> Finding | None:
        return Finding(UNKNOWN, self.error.cause, self.error.hint) if self.error else None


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
    _by_location: dict[str, Binary | None] = field(init=False)

    def __post_init__(self) -> None:
        self._by_location = {binary.location: binary for binary in self.binaries}

    def find(self, location: str) -> Binary | None:
        """The file at a path. On disk, it need not be among those that were named."""
        if "\0" in location:
            return None
        location = os.path.normpath(location) if self.wheel else os.path.realpath(location)
        if location not in self._by_location and not self.wheel:
            readable = os.path.isfile(location) and os.access(location, os.R_OK)
            is_native = readable and starts_with(location, NATIVE_MAGICS)
            self._by_location[location] = (
                Binary.read(location, location, location) if is_native else None
            )
        return self._by_location.get(location)

    def mentions(self, is_mention: Callable[[bytes], object]) -> bool:
        return any(map(is_mention, self.sources()))

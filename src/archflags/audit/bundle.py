"""Files that ship together: an archive, an image, or the files and folders that were named."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, TypeVar

from archflags.audit.binary import Needs, UnreadableError, read_needs
from archflags.audit.contents.formats import ARCHIVES, PLAIN, Format
from archflags.audit.contents.store import Store
from archflags.audit.contents.tree import DiskTree, File, Tree
from archflags.audit.ignore import Spelling
from archflags.audit.model import UNKNOWN, Finding, Kind
from archflags.binary.dynamic import Dynamic
from archflags.binary.file import ForeignError, MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.text import grouped

Answer = TypeVar("Answer")

#: How much of a script or a Python file is searched.
LARGEST_SOURCE = 4 * MIB
#: Installers copy these to make commands on Windows. Every Python has them, and Linux runs none.
_WINDOWS_TEMPLATE = re.compile(
    r"/(distlib/[tw](32|64)|setuptools/(cli|gui)|command/wininst|conda/shell/cli)[\w.-]*\.exe$"
)
_PYTHON_PACKAGE = re.compile(r".*/(site|dist)-packages/[^/.]+")
_NO_DYNAMIC = Dynamic({})
_WAYS_OUT = {
    Format.OTHER_ARCHIVE: "Unpack it, and audit the folder.",
    Format.LFS_POINTER: "Fetch it with `git lfs pull`.",
    Format.WINDOWS: "Only Linux's ELF files can be judged.",
    Format.MACOS: "Only Linux's ELF files can be judged.",
}


class Form(Enum):
    #: Files on this machine, which will be copied to the hosts.
    LOOSE = auto()
    WHEEL = auto()
    #: A conda package, which gets all but the C library from other packages.
    CONDA = auto()
    #: A .deb or an .rpm.
    PACKAGE = auto()
    ARCHIVE = auto()
    #: An image or an unpacked root, which brings its own loader and libraries.
    SYSTEM = auto()


class Unread(NamedTuple):
    """Why a file that may hold native code could not be judged."""

    cause: str
    remedy: str | None = None
    #: The architecture that it was built for, if that is the reason.
    machine: str | None = None
    is_malformed: bool = False

    @classmethod
    def of(cls, error: ArchflagsError) -> Unread:
        machine = error.machine if isinstance(error, ForeignError) else None
        return cls(error.cause, error.hint, machine, isinstance(error, MalformedError))

    @property
    def finding(self) -> Finding:
        return Finding(UNKNOWN, self.cause, self.remedy, kind=Kind.UNREAD)


def _needs(path: str) -> Needs | Unread:
    try:
        return read_needs(path, "")
    except (ForeignError, MalformedError, UnreadableError) as error:
        return Unread.of(error)


class Item(NamedTuple):
    """A file of a bundle."""

    #: As reports show it.
    name: str
    #: Where it lies once installed, without links.
    location: str
    file: File


@dataclass(eq=False)
class Binary:
    """A file that holds native code, or may."""

    name: str
    location: str
    file: File
    store: Store
    #: None if it could not be read.
    needs: Needs | None = None
    unread: Unread | None = None

    @classmethod
    def read(cls, item: Item, store: Store) -> Binary:
        form = item.file.format
        if form is not Format.NATIVE:
            is_bad_wheel = form is Format.MISNAMED and item.name.lower().endswith(".whl")
            unread = Unread(f"not read: {form.value}", _WAYS_OUT.get(form), None, is_bad_wheel)
            return cls(*item, store, unread=unread)
        found = store.from_path(item.file, _needs)
        return cls(*item, store, *((found, None) if isinstance(found, Needs) else (None, found)))

    @property
    def path(self) -> str:
        """Where its bytes are. To ask may unpack an archive whose results were all remembered."""
        return self.store.path(self.file)

    @property
    def dynamic(self) -> Dynamic:
        return self.needs.dynamic if self.needs else _NO_DYNAMIC

    @property
    def kind(self) -> str | None:
        return self.needs.kind if self.needs else None

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.location)


def is_system_folder(path: str) -> bool:
    """Whether the loader searches it by default. This machine's says nothing of a host's."""
    return bool(re.fullmatch(r"(/usr)?/lib(64)?(/x86_64-linux-gnu)?(/glibc-hwcaps/[^/]+)?", path))


def _neighbourhood(location: str) -> str:
    """A Python package with its `.libs`, or else the rest of a folder at the top."""
    found = _PYTHON_PACKAGE.match(location)
    return found[0] if found else location[1:].partition("/")[0]


@dataclass(eq=False)
class Bundle:
    form: Form
    tree: Tree
    store: Store
    items: list[Item]
    #: How `audit.ignore` knows a file of this name.
    spelling: Callable[[str], Spelling]
    #: For an image: its environment.
    environment: dict[str, str] = field(default_factory=dict)
    #: For an archive within an image: that image.
    outer: Bundle | None = None
    binaries: list[Binary] = field(init=False)
    _found: dict[str, Binary | None] = field(default_factory=dict)

    def _is_code(self, item: Item) -> bool:
        form = item.file.format
        is_template = form is Format.WINDOWS and _WINDOWS_TEMPLATE.search(item.location)
        return form not in PLAIN and form not in ARCHIVES and not is_template

    def _binary(self, item: Item) -> Binary:
        binary = self._found[item.location] = self._found.get(item.location) or Binary.read(
            item, self.store
        )
        return binary

    def __post_init__(self) -> None:
        self.binaries = list(map(self._binary, filter(self._is_code, self.items)))

    @property
    def archives(self) -> list[Item]:
        return [item for item in self.items if item.file.format in ARCHIVES]

    @property
    def system(self) -> Bundle | None:
        """The bundle that brings the loader and the libraries, unless the host does."""
        return self if self.form is Form.SYSTEM else self.outer

    def find(self, location: str) -> Binary | None:
        """The x86-64 file at a path. On disk, it need not be among those that were named."""
        if location not in self._found:
            self._found[location] = self._look_up(location)
        found = self._found[location]
        return None if found and found.unread and found.unread.machine else found

    def _look_up(self, location: str) -> Binary | None:
        real = self.tree.resolve(location)
        is_this_machines = self.form is Form.LOOSE and is_system_folder(posixpath.dirname(location))
        if real in self._found or is_this_machines:
            return self._found.get(real)
        file = self.tree.file(real)
        if file and file.format is Format.NATIVE:
            return self._binary(Item(real, real, file))
        return self.outer.find(location) if self.outer else None

    def _texts(self, items: Iterable[Item]) -> Iterator[bytes]:
        return (self.store.read(item.file, LARGEST_SOURCE) for item in items)

    def sources(self) -> Iterator[bytes]:
        """The text of its Python files, read only when a verdict hangs on them."""
        return self._texts(item for item in self.items if item.location.endswith(".py"))

    def scripts(self) -> Iterator[bytes]:
        return self._texts(item for item in self.items if item.file.format is Format.SCRIPT)

    def mentions(self, is_mention: Callable[[bytes], object]) -> bool:
        return any(map(is_mention, self.sources()))

    @cached_property
    def _neighbourhoods(self) -> dict[str, Bundle]:
        groups = grouped(self.items, lambda item: _neighbourhood(item.location))
        return {name: replace(self, items=items) for name, items in groups.items()}

    def around(self, binary: Binary) -> Bundle:
        """The files that may have a say in whether this one is loaded."""
        if self.form is not Form.SYSTEM:
            return self
        return self._neighbourhoods.get(_neighbourhood(binary.location), self)

    @cached_property
    def _identity(self) -> str:
        files = ascii(
            [(item.location, item.file.digest) for item in self.items if item.file.digest]
        )
        return hashlib.sha256(files.encode()).hexdigest()

    def once(self, key: tuple[object, ...], compute: Callable[[], Answer]) -> Answer:
        """An answer that hangs on many of its files, remembered to spare unpacking them again."""
        if isinstance(self.tree, DiskTree):
            return compute()
        return self.store.once((*key, self._identity), compute)

"""How much an archive may unpack to, counted as it is read, since its headers may lie."""

from __future__ import annotations

from archflags.errors import ArchflagsError
from archflags.files import MIB

GIB = 1024 * MIB
MOST_MEMBERS, MOST_BYTES, MOST_NESTING = 1_000_000, 64 * GIB, 6
LONGEST_PATH, DEEPEST_PATH = 4096, 128
#: Padding in a small library can shrink a thousand times, so only larger archives are held to this.
MOST_RATIO, RATIO_FROM = 100, 64 * MIB
#: A layer of an image may be little more than one sparse log or database.
LAYER_RATIO_FROM = GIB


class LimitError(ArchflagsError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, "If you trust it, unpack it and audit the folder.")


class Budget:
    """What is left for one archive. It also draws on that of the archive around it."""

    def __init__(self, packed: int, outer: Budget | None = None, free: int = RATIO_FROM) -> None:
        self._most_by_ratio, self._outer = max(free, MOST_RATIO * packed), outer
        self.depth: int = outer.depth + 1 if outer else 1
        self.bytes = self.members = 0
        self._folders = {""}
        #: Set to stop the threads that unpack, when the main one is interrupted.
        self.cancelled = False
        if self.depth > MOST_NESTING:
            raise LimitError(f"it is nested over the limit of {MOST_NESTING} archives deep")

    def allow(self, size: int) -> None:
        """Raise the size from which the ratio counts."""
        self._most_by_ratio = max(self._most_by_ratio, size)

    def name(self, path: str, link: str) -> None:
        """Charge for the folders on the way to a member, which an archive need not list."""
        if max(len(path), len(link)) > LONGEST_PATH or path.count("/") > DEEPEST_PATH:
            limit = f"{LONGEST_PATH:,} characters or {DEEPEST_PATH} folders"
            raise LimitError(f"it has a path over the limit of {limit}")
        while (path := path.rpartition("/")[0]) not in self._folders:
            self._folders.add(path)
            self.spend(members=1)

    def spend(self, size: int = 0, members: int = 0) -> None:
        self.bytes += size
        self.members += members
        if self.cancelled:
            raise ArchflagsError("cancelled")
        if self.members > MOST_MEMBERS:
            raise LimitError(f"it has over the limit of {MOST_MEMBERS:,} members")
        if self.bytes > MOST_BYTES:
            raise LimitError(f"it unpacks to over the limit of {MOST_BYTES // GIB} GiB")
        if self.bytes > self._most_by_ratio:
            raise LimitError(f"it unpacks to over the limit of {MOST_RATIO} times its size")
        if self._outer:
            self._outer.spend(size, members)

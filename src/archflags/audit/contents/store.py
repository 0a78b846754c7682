"""The bytes of files and members, and what was worked out from them, by content."""

from __future__ import annotations

import hashlib
import io
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from archflags.audit.contents.formats import ARCHIVES, LONGEST_HEAD, Format, format_of
from archflags.audit.contents.limits import Budget
from archflags.audit.contents.memo import Memo
from archflags.audit.contents.tree import File, Link, Listing
from archflags.audit.workers import cores
from archflags.files import MIB, sha256_of

if TYPE_CHECKING:
    from archflags.audit.contents.archives import Member

Result = TypeVar("Result")

#: How much of a script, a manifest or a list of files is read.
LONGEST_TEXT = 64 * MIB
#: Beside code, archives and scripts, the members that the audit may come to read.
_KEPT = re.compile(
    # Python, and the parts of an image.
    r"\.py$|^([^/]*/){0,2}[^/]*\.json$|[0-9a-f]{64}$|(^|/)blobs/"
    # The loader's settings.
    r"|(^|/)etc/ld[.-]|\.conf$"
    # Package managers' lists of files.
    r"|conda-meta/|-info/RECORD$|dpkg/(info/.*\.list$|status\.d/)|apk/db/installed$|rpmdb\.sqlite$"
)


class _Extent(NamedTuple):
    path: str
    offset: int
    size: int


class _Window(io.RawIOBase):
    """An extent, as a file of its own."""

    def __init__(self, stream: IO[bytes], extent: _Extent) -> None:
        self._stream, self._extent, self._at = stream, extent, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self._extent.size)[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._extent.offset + self._at)
        room = memoryview(buffer)[: max(self._extent.size - self._at, 0)]
        size = cast("io.FileIO", self._stream).readinto(room) or 0
        self._at += size
        return size


class Store(ExitStack):
    """On leaving, it deletes its scratch folder."""

    def __init__(self, *, cache: bool = False) -> None:
        super().__init__()
        self._memo = Memo.open() if cache else None
        if self._memo:
            self.callback(self._memo.prune)
        self._scratch, self._numbers = "", itertools.count()
        self._extents: dict[str, _Extent] = {}
        #: For the members of an archive whose listing was remembered: how to unpack it after all.
        self._unpackers: dict[str, Callable[[], object]] = {}
        self._digests: dict[str, str] = {}
        self._results: dict[tuple[object, ...], Any] = {}

    def prepare(self) -> None:
        """Make the scratch folder. Call this before threads share the store."""
        if not self._scratch:
            self._scratch = self.enter_context(
                tempfile.TemporaryDirectory(None, "archflags-audit-")
            )

    def _new_path(self) -> str:
        self.prepare()
        return f"{self._scratch}/{next(self._numbers)}"

    def _extent(self, file: File) -> _Extent:
        if file.path:
            return _Extent(file.path, 0, file.size)
        if file.digest not in self._extents:
            self._unpackers[file.digest]()
        return self._extents[file.digest]

    @contextmanager
    def open(self, file: File) -> Iterator[IO[bytes]]:
        extent = self._extent(file)
        with open(extent.path, "rb", buffering=0) as stream:
            yield io.BufferedReader(_Window(stream, extent), min(file.size + 1, MIB // 4))

    def read(self, file: File, most: int = LONGEST_TEXT) -> bytes:
        """Nothing, of a member that was not kept."""
        if not (file.path or file.digest) or file.format is Format.NO_ACCESS:
            return b""
        with self.open(file) as stream:
            return stream.read(min(most, file.size))

    def path(self, file: File) -> str:
        """A file with nothing but this content."""
        extent = self._extent(file)
        if extent.offset or extent.size != os.path.getsize(extent.path):
            path = self._new_path()
            with self.open(file) as source, open(path, "wb") as target:
                target.writelines(iter(lambda: source.read(MIB), b""))
            extent = self._extents[file.digest] = _Extent(path, 0, file.size)
        return extent.path

    def identity(self, file: File) -> str:
        """Equal only for equal content. With no memo, a file on disk need not be read for it."""
        if not (file.path and self._memo) or file.format is Format.NO_ACCESS:
            return file.digest or file.path
        if file.path not in self._digests:
            self._digests[file.path] = sha256_of(file.path).hex()
        return self._digests[file.path]

    def recall(self, key: tuple[object, ...]) -> tuple[Any] | None:
        if key not in self._results and self._memo and (found := self._memo.get(key)):
            self._results[key] = found[0]
        return (self._results[key],) if key in self._results else None

    def remember(self, key: tuple[object, ...], result: object) -> None:
        self._results[key] = result
        if self._memo:
            self._memo.put(key, result)

    def once(self, key: tuple[object, ...], compute: Callable[[], Result]) -> Result:
        """The key must hold the identity of every file that `compute` reads."""
        if not (found := self.recall(key)):
            found = (compute(),)
            self.remember(key, found[0])
        return cast("Result", found[0])

    def from_path(self, file: File, work: Callable[[str], Result]) -> Result:
        return self.once((work.__name__, self.identity(file)), lambda: work(self.path(file)))

    def from_bytes(self, file: File, work: Callable[[bytes], Result]) -> Result:
        return self.once((work.__name__, self.identity(file)), lambda: work(self.read(file)))

    def _keep(self, member: Member, archive: _Extent, spool: IO[bytes], budget: Budget) -> File:
        """Code and what a thread reads get files of their own. The rest stays, or is spooled."""
        assert member.read
        read, head = member.read, member.read(LONGEST_HEAD)
        form = format_of(member.name, lambda size: head[:size])
        is_wanted = form in (Format.NATIVE, Format.SCRIPT) or form in ARCHIVES
        if not is_wanted and not _KEPT.search(member.name):
            return File(form, executable=member.executable)
        digest, size, is_own = hashlib.sha256(), 0, form is Format.NATIVE or member.is_apart
        with open(self._new_path(), "wb") if is_own else nullcontext(spool) as target:
            stays = member.offset is not None and not is_own
            place = (target.name, target.tell())
            if stays:
                place = (archive.path, archive.offset + (member.offset or 0))
            for piece in itertools.chain([head], iter(lambda: read(MIB), b"")):
                # This raises once the budget is cancelled.
                budget.spend()
                digest.update(piece)
                size += len(piece) if stays else target.write(piece)
        self._extents.setdefault(digest.hexdigest(), _Extent(*place, size))
        return File(form, size, member.executable, digest.hexdigest())

    def _unpack(self, archive: File, name: str, budget: Budget) -> Listing:
        from archflags.audit.contents.archives import read_members, reading

        found: list[tuple[str, Future[File] | File | Link | None]] = []
        extent = self._extent(archive)
        with (
            self.open(archive) as source,
            open(self._new_path(), "wb") as spool,
            reading(archive.format),
            ThreadPoolExecutor(cores()) as pool,
        ):
            keep = partial(self._keep, archive=extent, spool=spool, budget=budget)
            try:
                for member in read_members(source, archive.format, name, budget):
                    budget.name(member.name, member.link or "")
                    link = Link(member.link, member.is_hard_link) if member.link else None
                    if member.is_apart:
                        found.append((member.name, pool.submit(keep, member)))
                    else:
                        found.append((member.name, keep(member) if member.read else link))
                return [(at, one.result() if isinstance(one, Future) else one) for at, one in found]
            except BaseException:
                budget.cancelled = True
                pool.shutdown(cancel_futures=True)
                raise

    def members(self, archive: File, name: str, budget: Budget) -> Listing:
        # To know a tar file on disk again would take as long as to read it.
        if archive.path and archive.format is Format.TAR:
            return self._unpack(archive, name, budget)
        # A compressed file's one member is named after it.
        key = ("members", self.identity(archive), os.path.basename(name))
        if not (found := self._memo and self._memo.get(key)):
            listing = self._unpack(archive, name, budget)
            if self._memo:
                self._memo.put(key, (listing, budget.bytes))
            return listing
        listing, size = cast("tuple[Listing, int]", found[0])
        budget.spend(size, len(listing))

        def unpack() -> None:
            self._unpack(archive, name, Budget(0, free=size))

        for _, node in listing:
            if isinstance(node, File) and node.digest:
                self._unpackers.setdefault(node.digest, unpack)
        return listing

"""The members of each kind of archive, one after another, as streams."""

from __future__ import annotations

import errno
import io
import posixpath
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, cast

from archflags.audit.binary import UnreadableError
from archflags.audit.contents.formats import CPIO_MAGIC, Format, decompressed, format_of
from archflags.audit.contents.limits import LONGEST_PATH, Budget, LimitError
from archflags.binary.file import MalformedError
from archflags.errors import ArchflagsError
from archflags.files import MIB

#: No name, link or table of contents is longer. Members are read in pieces below this.
_LONGEST_READ = 16 * MIB
#: From this size, a member of a zip archive is worth a thread.
_LARGE_MEMBER = MIB // 2
_PYINSTALLER_COOKIE = b"MEI\x0c\x0b\x0a\x0b\x0e"
Read = Callable[[int], bytes]


class Member(NamedTuple):
    """With neither content nor a link, it is a folder."""

    name: str
    read: Read | None = None
    executable: bool = False
    link: str | None = None
    is_hard_link: bool = False
    #: Where its bytes lie unchanged in the archive, if they do.
    offset: int | None = None
    #: It is large, and another thread may read it for as long as the archive is open.
    is_apart: bool = False


class _Metered:
    """A stream that only moves forward, and charges every byte to a budget."""

    def __init__(self, stream: IO[bytes], budget: Budget, head: bytes = b"") -> None:
        self._stream, self._budget, self._head, self._at = stream, budget, head, 0
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_READ:
            raise LimitError(f"it has a header over the limit of {_LONGEST_READ // MIB} MiB")
        data, self._head = self._head[:size], self._head[size:]
        if len(data) < size:
            data += self._stream.read(size - len(data))
        self._at += len(data)
        self._budget.spend(len(data))
        self.last_read = data
        return data

    def exactly(self, size: int) -> bytes:
        if len(data := self.read(size)) < size:
            raise EOFError("it ends early")
        return data

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int) -> None:
        if offset < self._at:
            raise ValueError("its members overlap")
        while offset > self._at:
            self.exactly(min(offset - self._at, MIB))

    def part(self, size: int) -> Read:
        """A reader of the next `size` bytes."""
        end = self._at + size
        return lambda most: self.exactly(min(most, end - self._at))


class _Raw(io.RawIOBase):
    """A function that reads, as the stream that the compression libraries expect."""

    def __init__(self, read: Read) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(min(len(buffer), MIB))
        buffer[: len(data)] = data
        return len(data)


def _tar(stream: _Metered, budget: Budget, *, in_place: bool = False) -> Iterator[Member]:
    archive = tarfile.TarFile(fileobj=cast("IO[bytes]", stream), encoding="utf-8")
    while info := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]
        budget.spend(info.size if info.issparse() else 0, members=1)
        if info.issym() or info.islnk():
            yield Member(info.name, link=info.linkname, is_hard_link=info.islnk())
        elif info.isdir():
            yield Member(info.name)
        else:
            content = archive.extractfile(info) if info.issparse() else None
            offset = info.offset_data if in_place and not content else None
            read = content.read if content else stream.part(info.size)
            yield Member(info.name, read, bool(info.mode & 0o111), offset=offset)
            if not content:
                stream.seek(info.offset_data + info.size)
                # umoci ends a layer with its last file's last byte.
                padding = archive.offset - stream.tell()
                if len(stream.read(padding)) < padding:
                    break
    # tarfile takes a damaged header for the end. Reading on also checks the compression's sum.
    rest = stream.last_read
    if in_place and not rest:
        raise EOFError("it ends early")
    while rest:
        if rest.strip(b"\0"):
            raise ValueError(f"no member starts before byte {stream.tell():,}")
        rest = stream.read(MIB)


def _cpio(stream: _Metered, budget: Budget) -> Iterator[Member]:
    """The `newc` format of cpio(5). Of several names for one file, the last has the content."""
    earlier_names: dict[int, list[str]] = {}
    while True:
        stream.seek(stream.tell() + -stream.tell() % 4)
        header = stream.exactly(110)
        if header[:6] not in (b"070701", b"070702"):
            raise UnreadableError("a cpio archive in a form that cannot be read", "Unpack it.")
        fields = struct.unpack(">13I", bytes.fromhex(header[6:].decode()))
        inode, mode, links, size = fields[0], fields[1], fields[4], fields[6]
        name = _text(stream.exactly(fields[11]).rstrip(b"\0"))
        if name == "TRAILER!!!":
            break
        budget.spend(members=1)
        stream.seek(stream.tell() + -stream.tell() % 4)
        end = stream.tell() + size
        if stat.S_ISLNK(mode):
            yield Member(name, link=_text(stream.exactly(size)))
        elif stat.S_ISDIR(mode):
            yield Member(name)
        elif links > 1 and not size:
            earlier_names.setdefault(inode, []).append(name)
        else:
            yield Member(name, stream.part(size), bool(mode & 0o111))
            for other in earlier_names.pop(inode, []):
                yield Member(other, link=name, is_hard_link=True)
        stream.seek(end)
    while rest := stream.read(MIB):
        if rest.strip(b"\0"):
            raise UnreadableError("several archives joined in one file", "Unpack it.")


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def _payload(read: Read, budget: Budget, name: str = "", *, is_tar: bool) -> Iterator[Member]:
    """A tar or cpio archive, compressed or not; or one compressed file of that name."""
    packed = io.BufferedReader(_Raw(read), MIB // 4)
    inner = decompressed(packed, packed.peek(16)[:16])
    head = inner.read(1024)
    stream = _Metered(inner, budget, head)
    if head.startswith(CPIO_MAGIC):
        yield from _cpio(stream, budget)
    elif is_tar or not head.strip(b"\0") or format_of("", lambda _: head) is Format.TAR:
        yield from _tar(stream, budget) if head else ()
    else:
        yield Member(posixpath.splitext(posixpath.basename(name))[0], stream.read, True)


def _deb(source: IO[bytes], budget: Budget) -> Iterator[Member]:
    """deb(5): an `ar` archive. Only the files that it installs count."""
    source.seek(8)
    while len(header := source.read(60)) == 60:
        size = int(header[48:58])
        if header.startswith(b"data.tar"):
            yield from _payload(_Metered(source, Budget(size)).part(size), budget, is_tar=True)
            return
        source.seek(max(size, 0) + size % 2, io.SEEK_CUR)
    raise EOFError("it has no data.tar")


def _rpm(source: IO[bytes], budget: Budget) -> Iterator[Member]:
    """A lead, a signature and a header come before the compressed cpio archive."""
    source.seek(96)
    for alignment in (8, 1):
        entries, size = struct.unpack(">8xII", source.read(16))
        source.seek(16 * entries + size + -size % alignment, io.SEEK_CUR)
    if not source.read(1):
        raise EOFError("it ends early")
    source.seek(-1, io.SEEK_CUR)
    yield from _payload(source.read, budget, is_tar=True)


def _zip(source: IO[bytes], budget: Budget) -> Iterator[Member]:
    with zipfile.ZipFile(source) as archive:
        members = archive.infolist()
        names = {member.filename.partition("-")[0]: member for member in members}
        # A conda package of the second format keeps its files in pkg-NAME.tar.zst.
        if "metadata.json" in names and "pkg" in names and len(members) == 3:
            with archive.open(names["pkg"]) as content:
                yield from _payload(content.read, budget, is_tar=True)
            return
        # zipfile gives no more of a member than its header says.
        budget.spend(sum(member.file_size for member in members), len(members))
        for member in members:
            mode = member.external_attr >> 16
            if member.is_dir():
                continue
            if member.flag_bits & 1:
                raise UnreadableError("an encrypted zip archive", "Unpack it.")
            if stat.S_ISLNK(mode) and member.file_size < LONGEST_PATH:
                yield Member(member.filename, link=_text(archive.read(member)))
            else:
                read, is_large = archive.open(member).read, member.file_size >= _LARGE_MEMBER
                yield Member(member.filename, read, bool(mode & 0o111), is_apart=is_large)


def _script(source: IO[bytes], budget: Budget) -> Iterator[Member]:
    # An installer's data may end with a zip archive too, but that is not all of it.
    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            start = min((member.header_offset for member in archive.infolist()), default=MIB)
        source.seek(0)
        if start < MIB and b"\0" not in source.read(max(start, 0)):
            yield from _zip(source, budget)
            return
    raise UnreadableError("a script with data appended", "Run it, and audit what it unpacks.")


def _pyinstaller(source: IO[bytes], budget: Budget) -> Iterator[Member]:
    """PyInstaller's CArchive: files, their table, and a cookie that locates both."""
    import zlib

    end = source.seek(0, io.SEEK_END)
    tail_at = source.seek(max(end - MIB, 0))
    tail = source.read(MIB)
    cookie = tail.rindex(_PYINSTALLER_COOKIE)
    length, table_at, table_size = struct.unpack_from(">III", tail, cookie + 8)
    start = tail_at + cookie + 88 - length
    source.seek(start + table_at)
    table, at = source.read(min(table_size, _LONGEST_READ)), 0
    while at < len(table):
        step, offset, stored, size, is_packed, kind = struct.unpack_from(">IIIIBc", table, at)
        name, at = _text(table[at + 18 : at + step].rstrip(b"\0")), at + max(step, 18)
        # The other kinds are byte code and options.
        if kind in b"bxZn":
            budget.spend(max(size, stored), members=1)
            source.seek(start + offset)
            data = source.read(stored)
            data = zlib.decompressobj().decompress(data, size + 1) if is_packed else data
            if kind == b"n":
                yield Member(name, link=_text(data.rstrip(b"\0")))
            else:
                yield Member(name, io.BytesIO(data).read)


def read_members(source: IO[bytes], form: Format, name: str, budget: Budget) -> Iterator[Member]:
    """Unless it `is_apart`, read a member before the next. Do both within `reading`."""
    if form is Format.APPIMAGE:
        raise UnreadableError("not read: an AppImage", "Audit what --appimage-extract unpacks.")
    if form is Format.TAR:
        return _tar(_Metered(source, budget), budget, in_place=True)
    if form in (Format.COMPRESSED, Format.CPIO, Format.LAYER):
        return _payload(source.read, budget, name, is_tar=form is Format.LAYER)
    return {
        Format.ZIP: _zip,
        Format.DEB: _deb,
        Format.RPM: _rpm,
        Format.SCRIPT_WITH_DATA: _script,
        Format.PYINSTALLER: _pyinstaller,
    }[form](source, budget)


@contextmanager
def reading(form: Format) -> Iterator[None]:
    """Turn the many errors of the archive and compression libraries into one."""
    try:
        yield
    except (ArchflagsError, MemoryError, ImportError):
        raise
    except Exception as error:
        # Only the system's own errors have a number. EINVAL is a seek to before the start.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise MalformedError(f"cannot be read as {form.value} ({error})") from None

"""Static archives, in the System V and GNU format of `ar`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from archflags.binary.file import Buffer, MalformedError, as_text

ARCHIVE_MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER_SIZE = 60
_LONGEST_NAME = 4096


class Member(NamedTuple):
    name: str
    #: None in a thin archive, where the name is the path of a file.
    offset: int | None
    size: int


def read_members(data: Buffer, archive: str) -> Iterator[Member]:
    thin = data[: len(THIN_MAGIC)] == THIN_MAGIC
    at, long_names = len(ARCHIVE_MAGIC), b""
    while at < len(data):
        header = data[at : at + _HEADER_SIZE]
        if header[58:] != b"`\n" or not header[48:58].strip().isdigit():
            raise MalformedError(f"no member starts at byte {at:,}", archive)
        name, size, at = header[:16].rstrip(), int(header[48:58]), at + _HEADER_SIZE
        is_index = name in (b"/", b"//", b"/SYM64/")
        stored = size if is_index or not thin else 0
        if at + stored > len(data):
            raise MalformedError("a member runs past the end of the file", archive)
        if name == b"//":
            long_names = data[at : at + size]
        elif not is_index:
            if name[:1] == b"/" and name[1:].isdigit():
                start = int(name[1:])
                name = long_names[start : start + _LONGEST_NAME].partition(b"\n")[0]
            yield Member(as_text(name.removesuffix(b"/")), None if thin else at, size)
        at += stored + stored % 2

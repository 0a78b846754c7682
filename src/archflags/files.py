"""Reading users' files and our data tables, and writing files atomically."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from archflags.errors import ArchflagsError

MIB = 1024 * 1024


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content; an error if it cannot be read or is past `limit` bytes."""
    try:
        with open(path, "rb") as stream:
            # Pipes and /proc have no size.
            data = stream.read(min(os.fstat(stream.fileno()).st_size or limit, limit) + 1)
    except OSError as error:
        raise ArchflagsError(f"cannot read it: {error.strerror}", "Check the path.", path) from None
    if len(data) > limit:
        raise ArchflagsError(f"it is over the limit of {limit // MIB} MiB", "Check the path.", path)
    return data


def sha256_of(path: str | Path) -> bytes:
    """The digest of a file of any size."""
    # hashlib loads OpenSSL, which would slow the start of every command.
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:
        while block := stream.read(MIB):
            digest.update(block)
    return digest.digest()


def parse_toml(data: bytes, path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise ArchflagsError(f"it is not TOML: {error}", file=path) from None


def check_writable_folder(folder: Path) -> None:
    """Refuse, before any long work, a folder for -o that can be neither written nor made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ArchflagsError("it is not a writable folder", "Give -o another path.", nearest)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{target.name[:100]}.{os.urandom(4).hex()}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise ArchflagsError("it is not a regular file", "Give the path of a file.", path)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise ArchflagsError(f"cannot write it: {error.strerror}", file=path) from None


def write_text(path: Path, text: str, *, executable: bool = False) -> None:
    """Write atomically. An unchanged file keeps its time stamp, so that nothing rebuilds."""
    data = text.encode(errors="surrogateescape")
    if path.is_file() and path.read_bytes() == data:
        return
    with replacing(path) as scratch:
        scratch.touch(0o777 if executable else 0o666)
        scratch.write_bytes(data)


def read_table(beside: str, name: str) -> list[list[str]]:
    """The rows of the data file `name`, relative to the module file `beside`.

    A row is a line, and `#` starts a comment. Cells are split at ` | `, so a bare `|` may stand in
    a pattern. Splitting lines keeps start-up far below what YAML or TOML would cost.
    """
    with open(os.path.join(os.path.dirname(beside), name), encoding="utf-8") as stream:
        lines = [line for line in stream.read().splitlines() if line and line[0] != "#"]
    return [[cell.strip() for cell in f"{line} ".split(" | ")] for line in lines]

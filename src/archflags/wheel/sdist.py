"""Unpacking a source distribution, and nothing outside the given folder."""

from __future__ import annotations

import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from archflags.errors import ArchflagsError
from archflags.tiers.source import Allowance

_GIVE = "Give a project's folder, or its sdist (.tar.gz or .zip)."
# zipfile raises RuntimeError for encryption or an unknown method, and ValueError for a bad name.
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError),
    *(KeyError, RuntimeError, ValueError, OverflowError),
)


class _Member(NamedTuple):
    name: str
    size: int = 0
    #: None for a folder or a symbolic link.
    open: Callable[[], IO[bytes] | None] | None = None
    link: str | None = None
    executable: bool = False
    mtime: float = 0


def _tar_members(archive: tarfile.TarFile) -> Iterator[_Member]:
    for entry in archive:
        if entry.isfile() or entry.islnk():
            opener = partial(archive.extractfile, entry)
            size = archive.getmember(entry.linkname).size if entry.islnk() else entry.size
            yield _Member(entry.name, size, opener, None, bool(entry.mode & 0o111), entry.mtime)
        elif entry.issym() or entry.isdir():
            yield _Member(entry.name, link=entry.linkname or None)


def _zip_members(archive: zipfile.ZipFile) -> Iterator[_Member]:
    for entry in archive.infolist():
        opener = None if entry.is_dir() else partial(archive.open, entry)
        executable = bool(entry.external_attr >> 16 & 0o111)
        yield _Member(entry.filename, entry.file_size, opener, None, executable)


def _extract(members: Iterator[_Member], folder: Path) -> None:
    allowance, links = Allowance(), {}
    for member in members:
        parts = PurePosixPath(member.name)
        if parts.is_absolute() or ".." in parts.parts:
            raise ArchflagsError(f"its member {member.name!r} lies outside it", _GIVE)
        allowance.spend(member.name, member.size)
        path = folder / parts
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.link:
            links[path] = member
        elif member.open and (content := member.open()):
            with path.open("wb") as stream:
                shutil.copyfileobj(content, stream)
            path.chmod(0o755 if member.executable else 0o644)
            if member.mtime > 0:
                os.utime(path, (member.mtime, member.mtime))
        else:
            path.mkdir(exist_ok=True)
    # Links come last, and every folder exists by then, so nothing is written through one.
    for path, member in links.items():
        path.symlink_to(str(member.link))
    for path, member in links.items():
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            raise ArchflagsError(f"its link {member.name!r} points outside it", _GIVE)


def unpack_sdist(sdist: Path, folder: Path) -> Path:
    """Returns the project's folder."""
    if sdist.suffix == ".whl":
        raise ArchflagsError("it is a wheel, and each tier is built from source", _GIVE, sdist)
    folder.mkdir()
    try:
        if sdist.suffix.lower() == ".zip":
            with zipfile.ZipFile(sdist) as zipped:
                _extract(_zip_members(zipped), folder)
        elif tarfile.is_tarfile(sdist):
            with tarfile.open(sdist) as tarred:
                _extract(_tar_members(tarred), folder)
        else:
            raise ArchflagsError("it is not an sdist", _GIVE)
    except ArchflagsError as error:
        raise error.at(sdist) from None
    except _DAMAGE as error:
        raise ArchflagsError(f"cannot unpack it: {error}", _GIVE, sdist) from None
    inside = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder

"""A wheel's native files, unpacked within limits and under names of our own choosing."""

from __future__ import annotations

import errno
import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from archflags.audit.binary import NATIVE_MAGICS
from archflags.audit.bundle import LARGEST_SOURCE, Binary, Bundle
from archflags.audit.instructions import cores
from archflags.binary.file import MalformedError
from archflags.binary.search import wheel_location
from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.runtime.manifest import MANIFEST, read_manifest

MOST_MEMBERS, MOST_BYTES = 200_000, 16 * 1024 * MIB
#: Padding in a small library can shrink a thousand times, so only larger wheels are held to this.
MOST_RATIO, _RATIO_FROM = 100, 64 * MIB
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)


def _check_limits(path: str, members: list[zipfile.ZipInfo]) -> None:
    unpacked, packed = sum(member.file_size for member in members), os.path.getsize(path)
    if len(members) > MOST_MEMBERS:
        cause = f"it has over the limit of {MOST_MEMBERS:,} members"
    elif unpacked > MOST_BYTES:
        cause = f"it unpacks to over the limit of {MOST_BYTES // MIB // 1024} GiB"
    elif unpacked > max(_RATIO_FROM, MOST_RATIO * packed):
        cause = f"it unpacks to over the limit of {MOST_RATIO} times its size"
    else:
        return
    raise ArchflagsError(cause, "If you trust it, unpack it and audit the folder.", path)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise MalformedError(f"not a sound zip file ({error})", path) from None
    except OSError as error:
        # Only the system's own errors have a number. EINVAL is a seek to before the start.
        if error.errno not in (None, errno.EINVAL):
            raise
        raise MalformedError(f"not a sound zip file ({error})", path) from None


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, scratch: str) -> Binary:
    descriptor, path = tempfile.mkstemp(dir=scratch)
    with open(descriptor, "wb") as target, archive.open(member) as source:
        shutil.copyfileobj(source, target, MIB)
    return Binary.read(member.filename, path, wheel_location(member.filename))


@contextmanager
def opened_wheel(path: str) -> Iterator[Bundle]:
    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive, tempfile.TemporaryDirectory(prefix="archflags-audit-") as scratch:
        members = archive.infolist()
        _check_limits(path, members)

        def read(member: zipfile.ZipInfo, size: int = LARGEST_SOURCE) -> bytes:
            with _reading(path), archive.open(member) as stream:
                return stream.read(size)

        def unpack(member: zipfile.ZipInfo) -> Binary:
            with _reading(path):
                return _unpack(archive, member, scratch)

        def sources() -> Iterator[bytes]:
            return (read(member) for member in members if member.filename.endswith(".py"))

        native = [member for member in members if read(member, 8).startswith(NATIVE_MAGICS)]
        native.sort(key=lambda member: -member.file_size)
        with ThreadPoolExecutor(cores()) as pool:
            binaries = list(pool.map(unpack, native))
        manifests = [
            {
                tier: list(map(wheel_location, files))
                for tier, files in read_manifest(read(member)).items()
            }
            for member in members
            if member.filename.endswith(f".dist-info/{MANIFEST}")
        ]
        yield Bundle(binaries, sources, manifests, wheel=path)

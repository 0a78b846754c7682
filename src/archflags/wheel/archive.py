"""Wheels as files: unpacking one, and packing one so that the same files give the same bytes.

https://packaging.python.org/en/latest/specifications/binary-distribution-format/
"""

from __future__ import annotations

import base64
import csv
import io
import re
import shutil
import stat
import zipfile
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.files import MIB, replacing, sha256_of
from archflags.tiers.builder import Files

# RECORD is written afresh, which voids its signatures.
_RECORD = re.compile(r"[^/]+\.dist-info/RECORD(\.jws|\.p7s)?")


def unpack_wheel(wheel: Path, folder: Path) -> dict[str, Path]:
    files = {}
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                if not member.is_dir() and not _RECORD.fullmatch(member.filename):
                    path = files[member.filename] = Path(archive.extract(member, folder))
                    path.chmod(0o755 if member.external_attr >> 16 & 0o111 else 0o644)
    except zipfile.BadZipFile as error:
        raise ArchflagsError(f"the backend's {wheel.name} is not a wheel: {error}") from None
    return files


def dist_info(files: Files) -> str:
    for name in files:
        if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name):
            return name.partition("/")[0]
    raise ArchflagsError("the backend's wheel has no .dist-info/WHEEL")


def _entry(name: str, executable: bool = False, size: int = 0) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
    entry.file_size = size
    return entry


def _store(archive: zipfile.ZipFile, name: str, path: Path) -> tuple[str, str, int]:
    """Add a file, and return its row of RECORD."""
    status = path.stat()
    entry = _entry(name, bool(status.st_mode & stat.S_IXUSR), status.st_size)
    with path.open("rb") as source, archive.open(entry, "w") as member:
        shutil.copyfileobj(source, member, MIB)
    encoded = base64.urlsafe_b64encode(sha256_of(path)).rstrip(b"=").decode()
    return name, f"sha256={encoded}", status.st_size


def pack_wheel(files: Files, wheel: Path) -> None:
    metadata = f"{dist_info(files)}/"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with replacing(wheel) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name in sorted(files, key=lambda name: (name.startswith(metadata), name)):
            rows.writerow(_store(archive, name, files[name]))
        rows.writerow((f"{metadata}RECORD", "", ""))
        archive.writestr(_entry(f"{metadata}RECORD"), record.getvalue())

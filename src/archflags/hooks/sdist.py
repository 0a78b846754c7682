"""Adding files to an sdist that a backend has made."""

from __future__ import annotations

import gzip
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path

from archflags.files import replacing


def complete_sdist(sdist: Path, files: Iterable[str]) -> None:
    """Add those of the project's files that it lacks. The same input gives the same bytes."""
    with tarfile.open(sdist) as old:
        members = old.getmembers()
        root, present = members[0].name.partition("/")[0], {member.name for member in members}
        missing = [file for file in files if f"{root}/{file}" not in present]
        if not missing:
            return
        with (
            replacing(sdist) as scratch,
            open(scratch, "wb") as stream,
            gzip.GzipFile(sdist.name, "wb", fileobj=stream, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as new,
        ):
            for member in members:
                new.addfile(member, old.extractfile(member) if member.isfile() else None)
            for file in missing:
                member = tarfile.TarInfo(f"{root}/{file}")
                member.size, member.mtime = os.path.getsize(file), members[0].mtime
                with open(file, "rb") as content:
                    new.addfile(member, content)

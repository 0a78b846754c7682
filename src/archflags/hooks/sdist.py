"""Putting the resolved fleet into an sdist, in place of the fleet file and its captures.

Those name the hosts, their systems and their libraries, and an sdist may be published.
"""

from __future__ import annotations

import gzip
import io
import os
import tarfile
from pathlib import Path

from archflags.files import replacing
from archflags.plan.anonymous import anonymous_fleet_text
from archflags.plan.model import Plan

#: Where an sdist has the fleet whose file lay outside the project.
MOVED_FLEET = "archflags-fleet.yaml"


def _within_project(path: Path) -> str | None:
    relative = Path(os.path.relpath(path))
    return None if relative.parts[0] == os.pardir else relative.as_posix()


def _resolved_files(plan: Plan) -> dict[str, bytes]:
    fleet = plan.fleet
    name = _within_project(fleet.path) or MOVED_FLEET
    if name == MOVED_FLEET:
        # Patterns count from the fleet file's folder, which is now the project's.
        way = f"{os.path.relpath('.', fleet.path.parent)}/"
        keep, drop = ([one.removeprefix(way) for one in own] for own in (fleet.keep, fleet.drop))
        fleet = fleet._replace(path=Path(name), keep=tuple(keep), drop=tuple(drop))
    files = {}
    if fleet.tuning:
        tuning = _within_project(fleet.tuning) or "archflags-tuning.yaml"
        files[tuning] = fleet.tuning.read_bytes()
        fleet = fleet._replace(tuning=Path(tuning).absolute())
    return files | {name: anonymous_fleet_text(plan._replace(fleet=fleet)).encode()}


def resolve_fleet_in(sdist: Path, plan: Plan) -> None:
    """Rewrite an sdist that a backend has made. The same input gives the same bytes."""
    added = _resolved_files(plan)
    removed = {*added, *map(_within_project, plan.fleet.captures)}
    with (
        tarfile.open(sdist) as old,
        replacing(sdist) as scratch,
        open(scratch, "wb") as stream,
        gzip.GzipFile(sdist.name, "wb", fileobj=stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as new,
    ):
        members = old.getmembers()
        for member in members:
            name = member.name.partition("/")[2]
            content = old.extractfile(member) if member.isfile() else None
            if content and name.endswith(".egg-info/SOURCES.txt"):
                lines = content.read().splitlines(keepends=True)
                added[name] = b"".join(
                    one for one in lines if os.fsdecode(one).strip() not in removed
                )
            elif name not in removed:
                new.addfile(member, content)
        for name, data in added.items():
            member = tarfile.TarInfo(f"{members[0].name.partition('/')[0]}/{name}")
            member.size, member.mtime = len(data), members[0].mtime
            new.addfile(member, io.BytesIO(data))

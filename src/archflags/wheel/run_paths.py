"""Making each tier's build name the folders of the wheel's libraries that it needs.

The dynamic loader has loaded them for the selector already. auditwheel, though, follows each file
that no other links to by itself, and refuses one whose libraries it cannot find.
"""

from __future__ import annotations

import os
import posixpath
import shutil
import sysconfig
from pathlib import Path

from archflags.binary.search import SITE, wheel_location
from archflags.errors import ArchflagsError
from archflags.tiers.placement import Placement
from archflags.toolchain.programs import run


def _patchelf() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = shutil.which("patchelf", path=folders)
    if program is None:
        raise ArchflagsError("a wheel with shared libraries needs patchelf", "pip install patchelf")
    return program


def _folder_of(member: str) -> str:
    return posixpath.dirname(wheel_location(member))


def complete_run_paths(placement: Placement) -> None:
    edits: dict[Path, list[str]] = {}
    for name in placement.selected & placement.libraries:
        home = _folder_of(name)
        for tier in {placement.origin(name, tier) for tier in placement.tiers}:
            binary = placement.used(name, tier)
            listed = binary.run_path
            spelled = (one.replace("${ORIGIN}", home).replace("$ORIGIN", home) for one in listed)
            searched = set(map(posixpath.normpath, spelled))
            added = [
                f"$ORIGIN/{posixpath.relpath(folders[0], home)}"
                for found in placement.links[tier][name].values()
                if (folders := [at for at in map(_folder_of, found) if at.startswith(SITE)])
                and searched.isdisjoint(folders)
            ]
            if added:
                kind = [] if binary.dynamic.runpath else ["--force-rpath"]
                path = ":".join(dict.fromkeys([*listed, *added]))
                edits[binary.path] = [*kind, "--set-rpath", path]
    for file, options in edits.items():
        run([_patchelf(), *options, file], purpose=f"set the run path of {file.name}")

"""Pointing a tier's file at the same tier's libraries."""

from __future__ import annotations

import os
import posixpath
import shutil
import sysconfig

from archflags.binary.search import SITE, search_path
from archflags.errors import ArchflagsError
from archflags.tiers.binaries import folder_of
from archflags.tiers.placement import Placement
from archflags.toolchain.programs import run


def _patchelf() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = shutil.which("patchelf", path=folders)
    if program is None:
        raise ArchflagsError("a wheel with shared libraries needs patchelf", "pip install patchelf")
    return program


def _edits(placement: Placement, name: str, tier: int) -> list[list[str]]:
    binary = placement.binaries[tier][name]
    dynamic = binary.dynamic
    moved = {
        needed: library
        for needed, library in placement.links[tier][name].items()
        if placement.stored(library, tier) != library
    }
    edits = [
        ["--replace-needed", needed, posixpath.basename(placement.stored(library, tier))]
        for needed, library in moved.items()
    ]
    # Under its new name, a library that was expected to be loaded already has to be found.
    folders = {at for at in map(folder_of, moved.values()) if at.startswith(SITE)}
    if unsearched := sorted(folders - {folder.path for folder in search_path(binary)}):
        added = [f"$ORIGIN/{posixpath.relpath(at, folder_of(name))}" for at in unsearched]
        path = ":".join([*(dynamic.runpath or dynamic.rpath), *added])
        edits.append([*([] if dynamic.runpath else ["--force-rpath"]), "--set-rpath", path])
    # Whatever asks for the library by its old name later must get this copy, and not a second.
    if (
        not dynamic.soname
        and name not in placement.extensions
        and placement.stored(name, tier) != name
    ):
        edits.append(["--set-soname", posixpath.basename(name)])
    return edits


def relink(placement: Placement, name: str, tier: int) -> None:
    """Edit the tier's build of a file in place, if it needs that."""
    # One at a time: some versions of patchelf corrupt a file that is given several.
    for edit in _edits(placement, name, tier):
        run([_patchelf(), *edit, placement.builds[tier].files[name]], purpose=f"relink {name}")

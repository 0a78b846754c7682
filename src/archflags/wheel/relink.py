"""Pointing a tier's file at the same tier's libraries."""

from __future__ import annotations

import os
import posixpath
import shutil
import sysconfig

from archflags.errors import ArchflagsError
from archflags.wheel.archive import installed_path
from archflags.wheel.binaries import folder_of, searched_folders
from archflags.wheel.layout import Layout
from archflags.wheel.tools import run_tool


def _patchelf() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = shutil.which("patchelf", path=folders)
    if program is None:
        raise ArchflagsError("a wheel with shared libraries needs patchelf", "pip install patchelf")
    return program


def _in_site_packages(name: str) -> bool:
    return not installed_path(name).partition("/")[0].endswith(".data")


def _edits(layout: Layout, name: str, tier: int) -> list[list[str]]:
    dynamic = layout.binaries[tier][name].dynamic
    moved = {
        needed: library
        for needed, library in layout.links[tier][name].items()
        if layout.stored(library, tier) != library
    }
    edits = [
        ["--replace-needed", needed, posixpath.basename(layout.stored(library, tier))]
        for needed, library in moved.items()
    ]
    # Under its new name, a library that was expected to be loaded already has to be found.
    folders = {folder_of(library) for library in moved.values() if _in_site_packages(library)}
    if unsearched := sorted(folders.difference(searched_folders(name, dynamic))):
        added = [f"$ORIGIN/{posixpath.relpath(at, folder_of(name))}" for at in unsearched]
        path = ":".join([*(dynamic.runpath or dynamic.rpath), *added])
        edits.append([*([] if dynamic.runpath else ["--force-rpath"]), "--set-rpath", path])
    # Whatever asks for the library by its old name later must get this copy, and not a second.
    if not dynamic.soname and name not in layout.extensions and layout.stored(name, tier) != name:
        edits.append(["--set-soname", posixpath.basename(name)])
    return edits


def relink(layout: Layout, name: str, tier: int) -> None:
    """Edit the tier's build of a file in place, if it needs that."""
    # One at a time: some versions of patchelf corrupt a file that is given several.
    for edit in _edits(layout, name, tier):
        run_tool([_patchelf(), *edit, layout.builds[tier].files[name]], f"relink {name}")

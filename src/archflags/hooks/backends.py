"""A project's PEP 517 backend, with each of its hooks held to the fleet."""

from __future__ import annotations

import gzip
import os
import pkgutil
import sys
import tarfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from archflags.emit.cmake import write_module
from archflags.files import replacing
from archflags.hooks import project
from archflags.hooks.table import Table, table_error
from archflags.plan.model import Plan
from archflags.reporting import exit_on_error

WRAPPER = "archflags.backend"
HOOK_PREFIXES = ("build_", "get_requires_for_build_", "prepare_metadata_for_build_")

_INCLUDE = "CMAKE_PROJECT_INCLUDE"


def load_backend(name: str) -> object:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise table_error(
            f"cannot load the backend {name!r}: {error}",
            "Spell it as for build-backend, and list its package in build-system.requires.",
            "backend",
        ) from None


def _cmake_settings(table: Table, plan: Plan) -> dict[str, str]:
    """Gives scikit-build-core the CMake module. The shims suffice where the project has its own."""
    own = table.document["tool"].get("scikit-build", {})
    defines = (part.get("cmake", {}).get("define", {}) for part in (own, *own.get("overrides", ())))
    is_scikit_build = (table.backend or table.build_backend) == "scikit_build_core.build"
    if not is_scikit_build or any(_INCLUDE in names for names in defines):
        return {}
    return {f"cmake.define.{_INCLUDE}": write_module(plan).as_posix()}


def held_hook(table: Table, name: str, hook: Callable[..., Any]) -> Callable[..., Any]:
    @exit_on_error()
    def call(*arguments: Any, **options: Any) -> Any:
        plan = project.plan_for(table)
        project.hold(plan)
        project.calling = name
        if not name.startswith("build_"):
            return hook(*arguments, **options)
        folder, *rest = arguments or [
            options.pop(f"{name[6:]}_directory".replace("editable", "wheel"))
        ]
        project.announce(table, plan)
        if ours := _cmake_settings(table, plan):
            theirs = rest[0] if rest else options.pop("config_settings", None)
            rest[:1] = [ours | (theirs or {})]
        result = hook(folder, *rest, **options)
        if name == "build_sdist":
            complete_sdist(Path(folder, result), project.files_for_sdist(plan))
        return result

    return call


def hold_in_place(table: Table) -> None:
    """Import the project's backend ahead of the frontend, which then finds its hooks held."""
    listed = table.document.get("build-system", {}).get("backend-path", [])
    in_tree = [os.path.abspath(folder) for folder in listed]
    # As in frontends, the project's folder must not shadow the backend's own imports.
    hidden = [""] if sys.path[0] == "" else []
    sys.path[: len(hidden)] = in_tree
    backend = load_backend(table.build_backend)
    sys.path[:] = hidden + [folder for folder in sys.path if folder not in in_tree]
    for name in dir(backend):
        if name.startswith(HOOK_PREFIXES) and name.endswith(("_wheel", "_editable", "_sdist")):
            setattr(backend, name, held_hook(table, name, getattr(backend, name)))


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

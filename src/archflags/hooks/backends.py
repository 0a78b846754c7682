"""A project's PEP 517 backend, with each of its hooks held to the fleet."""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from archflags.emit.cmake import write_module
from archflags.hooks import project
from archflags.hooks.sdist import resolve_fleet_in
from archflags.hooks.table import Table, require_uv_cache_keys, table_error
from archflags.plan.model import Plan
from archflags.reporting import exit_on_error

WRAPPER = "archflags.backend"
HOOK_PREFIXES = ("build_", "get_requires_for_build_", "prepare_metadata_for_build_")

Hook = Callable[..., Any]

_PARAMETERS = ("wheel_directory", "sdist_directory", "config_settings", "metadata_directory")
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


def _build(table: Table, plan: Plan, name: str, hook: Hook, folder: str, *rest: Any) -> Any:
    if name == "build_sdist":
        with project.holding(plan):
            result = hook(folder, *rest)
        resolve_fleet_in(Path(folder, result), plan)
        return result
    require_uv_cache_keys(table, [plan.fleet.path, *plan.fleet.captures], folder)
    project.announce(plan)
    settings = _cmake_settings(table, plan) | (rest[0] if rest and rest[0] else {})
    with project.holding(plan) as build:
        result = hook(folder, *([settings, *rest[1:]] if settings else rest))
        # An editable install runs what lies in the project too.
        project.check(plan, build, Path(folder, result), alone=name == "build_wheel")
    return result


def held_hook(table: Table, name: str, hook: Hook) -> Hook:
    @exit_on_error()
    def call(*arguments: Any, **options: Any) -> Any:
        with project.in_charge_of_build() as is_first:
            find_plan = project.own_plan if name == "build_sdist" else project.plan_for
            plan = find_plan(table) if is_first else None
            if plan is None:
                return hook(*arguments, **options)
            if name.startswith("build_"):
                given = [options[key] for key in _PARAMETERS if key in options]
                return _build(table, plan, name, hook, *arguments, *given)
            # A setup.py may compile whenever it is run.
            with project.holding(plan):
                return hook(*arguments, **options)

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

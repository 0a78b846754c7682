"""What every hook does for a project that has opted in."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from types import FrameType

from archflags.build.bridge import write_module
from archflags.build.cache import fleet_home
from archflags.build.compilers import VARIABLES
from archflags.build.shims import build_environment
from archflags.emit.cmake import MODULE_FOLDER
from archflags.emit.render import fill
from archflags.errors import ArchflagsError
from archflags.files import write_text
from archflags.fleet.model import machines
from archflags.hooks.stale import outdate_strangers
from archflags.hooks.table import Table, table_error
from archflags.hooks.uv import unwatched_by_uv
from archflags.plan.model import Plan
from archflags.plan.resolve import load_plan
from archflags.reporting import progress
from archflags.text import counted, some

_SDIST_HINT = "An sdist must hold the fleet and its captures, so keep them inside the project."

# Which calls of a PEP 517 backend build no wheel.
_PRELIMINARIES = ("get_requires_for_build_", "prepare_metadata_for_build_", "build_sdist")

_announced: set[str] = set()


def plan_for(table: Table) -> Plan:
    in_sdist = os.path.exists("PKG-INFO")
    if not os.path.exists(table.fleet):
        hint = _SDIST_HINT if in_sdist else "Give its path from the folder of pyproject.toml."
        raise table_error(f"the fleet file {table.fleet} is missing", hint, "fleet")
    try:
        return load_plan(table.fleet)
    except ArchflagsError as error:
        if in_sdist and "no file matches" in error.cause:
            error.hint = _SDIST_HINT
        raise


def files_for_sdist(plan: Plan) -> list[str]:
    """The fleet and its captures, as far as they lie inside the project."""
    paths = map(os.path.relpath, (plan.fleet.path, *plan.fleet.captures))
    return sorted(path.replace(os.sep, "/") for path in paths if path.split(os.sep)[0] != os.pardir)


def variables_for(plan: Plan, environ: Mapping[str, str]) -> dict[str, str]:
    """What to set on top of `environ`."""
    if os.name == "posix":
        variables = build_environment(plan, environ=environ)
    else:
        from archflags.build.arguments import compile_args

        # Windows has no sh for shims, and MSVC no native flag. cl reads CL before its arguments.
        variables = {"CL": " ".join([*compile_args(plan), environ.get("CL", "")])}
    # A project's own choice of compiler stands, since PATH leads it to a shim. Only Meson would
    # record a bare name, which a rebuild on import would then look up without the shims.
    if not os.path.exists("meson.build"):
        for name in VARIABLES.keys() - environ.keys():
            variables.pop(name, None)
    return {**variables, "ARCHFLAGS_PYTHON": sys.executable}


def _cmake_variables(plan: Plan) -> dict[str, str]:
    """A toolchain file is the one way into a CMake whose command line the project writes."""
    toolchain = fleet_home(plan) / "toolchain.cmake"
    write_text(toolchain, fill("python/toolchain.cmake"))
    theirs = os.environ.get("ARCHFLAGS_TOOLCHAIN", os.environ.get("CMAKE_TOOLCHAIN_FILE", ""))
    return {
        "CMAKE_TOOLCHAIN_FILE": str(toolchain),
        "ARCHFLAGS_TOOLCHAIN": theirs,
        "ARCHFLAGS_MODULE": write_module(plan).as_posix(),
        "ARCHFLAGS_CMAKE_DIR": MODULE_FOLDER.as_posix(),
    }


def hold(plan: Plan) -> None:
    """Make every compiler that this process starts from now on obey the fleet."""
    variables = variables_for(plan, os.environ)
    # This would force a full rebuild by setuptools each time. Here only what is stale is rebuilt.
    variables.pop("DIST_EXTRA_CONFIG", None)
    os.environ.update(variables | _cmake_variables(plan))
    if launchers := variables.get("ARCHFLAGS_LAUNCHERS"):
        outdate_strangers(os.getcwd(), launchers)


def _is_preliminary() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not frame.f_code.co_name.startswith(_PRELIMINARIES):
        frame = frame.f_back
    return frame is not None


def announce(table: Table, plan: Plan) -> None:
    """Print the line once a build, though several hooks run, and in several processes."""
    target = "the tier" if os.environ.get("ARCHFLAGS_TIER_LAUNCHER") else plan.baseline.name
    hosts = counted(machines(plan.fleet.hosts), "host")
    line = f"holding this build to {target}, for the {hosts} of {plan.fleet.path}"
    if unwatched := unwatched_by_uv(table, files_for_sdist(plan)):
        line += f". For `uv sync` to notice a change, add {some(unwatched)} to tool.uv.cache-keys"
    if line not in _announced and not _is_preliminary():
        _announced.add(line)
        progress(line)

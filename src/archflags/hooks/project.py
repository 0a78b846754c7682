"""What every hook does for a project that has opted in."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from archflags.emit.cmake import MODULE_FOLDER, write_module
from archflags.files import write_text
from archflags.fleet.entry import NoMatchError
from archflags.fleet.model import machines
from archflags.hooks.stale import must_rebuild
from archflags.hooks.table import Table, table_error, unwatched_by_uv
from archflags.launcher.environment import build_environment
from archflags.launcher.install import fleet_home
from archflags.launcher.shims import VARIABLES
from archflags.plan.flags import flags_for
from archflags.plan.model import Plan
from archflags.plan.resolve import load_plan
from archflags.reporting import progress
from archflags.templating import fill
from archflags.text import counted, shortened_list
from archflags.toolchain.identify import compiler_named, setuptools_compiler

_SDIST_HINT = "An sdist must hold the fleet and its captures, so keep them inside the project."

#: The PEP 517 hook that this process is running, if that is known.
calling: str | None = None
_announced: set[str] = set()


def plan_for(table: Table) -> Plan:
    in_sdist = os.path.exists("PKG-INFO")
    if not os.path.exists(table.fleet):
        hint = _SDIST_HINT if in_sdist else "Give its path from the folder of pyproject.toml."
        raise table_error(f"the fleet file {table.fleet} is missing", hint, "fleet")
    try:
        return load_plan(table.fleet)
    except NoMatchError as error:
        if in_sdist:
            error.hint = _SDIST_HINT
        raise


def files_for_sdist(plan: Plan) -> list[str]:
    """The fleet and its captures, as far as they lie inside the project."""
    paths = map(os.path.relpath, (plan.fleet.path, *plan.fleet.captures))
    return sorted(path.replace(os.sep, "/") for path in paths if path.split(os.sep)[0] != os.pardir)


def _variables_for(plan: Plan, environ: Mapping[str, str]) -> dict[str, str]:
    """What to set on top of `environ`."""
    if os.name == "posix":
        variables = build_environment(plan, environ=environ)
    else:
        # Windows has no sh for shims, and MSVC no native flag. cl reads CL before its arguments.
        flags = flags_for(plan.baseline, compiler_named(setuptools_compiler()))
        variables = {"CL": " ".join([*flags, environ.get("CL", "")])}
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
    variables = _variables_for(plan, os.environ)
    launchers = variables.get("ARCHFLAGS_LAUNCHERS")
    # This setting makes setuptools rebuild everything, which is seldom needed.
    if not (launchers and must_rebuild(os.getcwd(), launchers)):
        variables.pop("DIST_EXTRA_CONFIG", None)
    os.environ.update(variables | _cmake_variables(plan))


def announce(table: Table, plan: Plan) -> None:
    """Print the line once a build, though several hooks run, and in several processes."""
    target = "the tier" if os.environ.get("ARCHFLAGS_TIER_LAUNCHER") else plan.baseline.name
    hosts = counted(machines(plan.fleet.hosts), "host")
    line = f"holding this build to {target}, for the {hosts} of {plan.fleet.path}"
    if unwatched := unwatched_by_uv(table, files_for_sdist(plan)):
        files = shortened_list(unwatched)
        line += f". For `uv sync` to notice a change, add {files} to tool.uv.cache-keys"
    if line not in _announced and calling in (None, "build_wheel", "build_editable"):
        _announced.add(line)
        progress(line)

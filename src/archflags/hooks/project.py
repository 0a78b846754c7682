"""What every hook does for a project that has opted in."""

from __future__ import annotations

import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from archflags.emit.cmake import MODULE_FOLDER, write_module
from archflags.enforce.choice import chosen_fleet
from archflags.enforce.held import HeldBuild
from archflags.enforce.problems import UnsafeBuildError
from archflags.files import write_text
from archflags.fleet.model import machines
from archflags.hooks.sdist import MOVED_FLEET, resolve_fleet_in
from archflags.hooks.table import Table, table_error
from archflags.isa.levels import V1, Target
from archflags.launcher.environment import tier_being_built
from archflags.launcher.install import fleet_home
from archflags.launcher.shims import VARIABLES
from archflags.plan.model import Plan
from archflags.plan.resolve import load_plan
from archflags.reporting import progress
from archflags.templating import fill
from archflags.text import counted

#: Whether a hook has taken charge of this process's build.
in_charge = False


def own_plan(table: Table) -> Plan:
    """The project's own fleet, whatever ARCHFLAGS_FLEET says."""
    return load_plan(_fleet_file(table))


def _fleet_file(table: Table) -> Path:
    in_sdist = os.path.exists("PKG-INFO")
    if in_sdist and os.path.exists(MOVED_FLEET):
        return Path(MOVED_FLEET)
    if not os.path.exists(table.fleet) and not os.environ.get("ARCHFLAGS_FLEET"):
        hint = "Give its path from the folder of pyproject.toml."
        if in_sdist:
            hint = "Set ARCHFLAGS_FLEET to a fleet file of yours, or to this-machine."
        raise table_error(f"the fleet file {table.fleet} is missing", hint, "fleet")
    return table.fleet


def plan_for(table: Table) -> Plan | None:
    """The plan that this build obeys. None where it is left alone."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return None
    path = chosen_fleet(_fleet_file(table))
    return load_plan(path) if path else None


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
        "ARCHFLAGS_PYTHON": sys.executable,
    }


def _compiler_variables(plan: Plan, build: HeldBuild) -> dict[str, str]:
    variables = dict(build.variables)
    # A project's own choice of compiler stands, since PATH leads it to a shim. Only Meson would
    # record a bare name, which a rebuild on import would then look up without the shims.
    if not os.path.exists("meson.build"):
        for name in VARIABLES.keys() - os.environ.keys():
            variables.pop(name, None)
    # This makes setuptools rebuild everything.
    if build.is_up_to_date:
        variables.pop("DIST_EXTRA_CONFIG", None)
    if plan.baseline != Target(V1):
        from archflags.runtime import guard

        variables["ARCHFLAGS_GUARD"] = str(fleet_home(plan) / "guard.c")
        write_text(Path(variables["ARCHFLAGS_GUARD"]), guard.generate(plan))
    return variables


@contextmanager
def holding(plan: Plan) -> Iterator[HeldBuild | None]:
    """Make every compiler that this process starts obey the fleet. None: nothing can be checked."""
    import sysconfig

    before = dict(os.environ)
    # setuptools falls back on the compilers that built Python. A full path passes the shims by.
    for name in ("CC", "CXX"):
        if os.path.isabs(default := sysconfig.get_config_var(name) or ""):
            os.environ.setdefault(name, default)
    try:
        if os.name != "posix":
            from archflags.plan.flags import flags_for
            from archflags.toolchain.identify import compiler_named, setuptools_compiler

            # Windows has no sh for shims, and MSVC no native flag. cl reads CL first.
            flags = flags_for(plan.baseline, compiler_named(setuptools_compiler()))
            os.environ.update(_cmake_variables(plan), CL=" ".join([*flags, before.get("CL", "")]))
            yield None
        elif tier_being_built():
            os.environ.update(_cmake_variables(plan))
            yield None
        else:
            with HeldBuild(plan, sys.argv[1:], dict(os.environ)) as build:
                os.environ.update(_compiler_variables(plan, build) | _cmake_variables(plan))
                yield build
    finally:
        os.environ.clear()
        os.environ.update(before)


def announce(plan: Plan) -> None:
    target = (tier_being_built() or plan.baseline).name
    hosts, fleet = counted(machines(plan.fleet.hosts), "host"), os.environ.get("ARCHFLAGS_FLEET")
    progress(f"building for {target}, for the {hosts} of {fleet or plan.fleet.path}")
    if set_aside := plan.fleet.set_aside_sentence():
        progress(set_aside)


def check(
    plan: Plan, build: HeldBuild | None, wheel: Path | None = None, *, alone: bool = False
) -> None:
    """Judge all that was built, or the wheel `alone`. A wheel that fails is removed."""
    if build is None:
        return
    checked = build.check([os.path.realpath(wheel)] if wheel else (), alone=alone)
    try:
        checked.raise_problems(plan.fleet)
    except UnsafeBuildError:
        for path in build.made_wheels():
            os.unlink(path)
        if wheel:
            wheel.unlink(missing_ok=True)
        raise
    if checked.files:
        progress("\n  ".join(checked.summary(plan.baseline.name)))


@contextmanager
def in_charge_of_build() -> Iterator[bool]:
    """True for the first hook to arrive. One hook may run inside another."""
    global in_charge
    was_free, in_charge = not in_charge, True
    try:
        yield was_free
    finally:
        in_charge = not was_free


def run_setup(
    table: Table, script: Callable[[], object], made: Callable[[], Iterable[str]]
) -> None:
    """Hold and check a setuptools build that no backend runs. `made` lists its distributions."""
    with in_charge_of_build() as is_first:
        plan = plan_for(table) if is_first else None
        started = time.time() - 1
        with holding(plan) if plan else nullcontext() as build:
            if plan:
                announce(plan)
            try:
                script()
            except SystemExit as ending:
                if ending.code:
                    raise
            new = [Path(path) for path in made() if os.stat(path).st_ctime >= started]
            wheels = [path for path in new if path.suffix == ".whl"]
            if plan:
                check(plan, build, *wheels[:1])
        for sdist in [path for path in new if path.name.endswith(".tar.gz") and is_first]:
            resolve_fleet_in(sdist, own_plan(table))

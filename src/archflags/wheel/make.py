"""From a project to its fleet wheel."""

from __future__ import annotations

import os
import sysconfig
from pathlib import Path

from archflags.build.identify import compiler_command
from archflags.errors import ArchflagsError
from archflags.plan.model import Plan
from archflags.text import some
from archflags.wheel.backend import open_backend
from archflags.wheel.fuse import fuse
from archflags.wheel.options import Options, Report
from archflags.wheel.sdist import unpack_sdist
from archflags.wheel.source import copy_project
from archflags.wheel.summary import summary
from archflags.wheel.tiers import TierBuilder
from archflags.wheel.workspace import workspace_for

_GIVE = "Give the folder that holds pyproject.toml or setup.py, or an sdist."


def _check_places(project: Path, output: Path) -> None:
    """Fail now on what would otherwise fail after the builds."""
    if sysconfig.get_platform() != "linux-x86_64":
        raise ArchflagsError("a fleet wheel is built on x86-64 Linux", "Build it in a container.")
    if not project.exists():
        raise ArchflagsError("no such file or folder", _GIVE, project)
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ArchflagsError("it is not a writable folder", "Give -o another one.", nearest)


def _project_folder(project: Path, workspace: Path) -> Path:
    folder = project if project.is_dir() else unpack_sdist(project, workspace / "sdist")
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise ArchflagsError("it is not a Python project", _GIVE, project)
    return folder.resolve()


def _fleet_files(plan: Plan, project: Path) -> list[Path]:
    """A project that uses archflags itself may name the fleet by a path that leads above it."""
    scripts = (project / name for name in ("pyproject.toml", "setup.py", "CMakeLists.txt"))
    if not any(path.is_file() and b"archflags" in path.read_bytes() for path in scripts):
        return []
    return [path.parent.resolve() / path.name for path in (plan.fleet.path, *plan.fleet.captures)]


def make_wheel(plan: Plan, project: Path, output: Path, options: Options, report: Report) -> Path:
    _check_places(project, output)
    with workspace_for(project.resolve().name) as workspace:
        folder = _project_folder(project, workspace)
        fleet_files = _fleet_files(plan, folder) if project.is_dir() else []
        source = copy_project(folder, options.root, workspace, fleet_files)
        if source.stale:
            report(f"left out of the copies, as made by earlier builds: {some(source.stale)}")
        with open_backend(options, workspace) as backend:
            builder = TierBuilder(plan, source, backend, workspace, report)
            report(f"{'installing' if options.isolation else 'checking'} what the build needs")
            builder.prepare()
            builds = builder.build(options.jobs)
        wheel = output / builds[-1].wheel_name
        layout = fuse(builds, compiler_command(), workspace, wheel, options.from_baseline)
    for line in summary(layout):
        report(line)
    return wheel

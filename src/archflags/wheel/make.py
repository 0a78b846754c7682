"""From a project to its fleet wheel."""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.plan.model import Plan
from archflags.reporting import progress
from archflags.runtime.manifest import MANIFEST
from archflags.text import shortened_list
from archflags.tiers.builder import Build, Files, Site, TierBuilder
from archflags.tiers.fuse import fuse, manifest_of, summary
from archflags.tiers.placement import Placement
from archflags.tiers.source import copy_project, workspace_for
from archflags.toolchain.identify import compiler_command
from archflags.wheel.archive import dist_info, pack_wheel, unpack_wheel
from archflags.wheel.backend import Options, open_backend
from archflags.wheel.sdist import unpack_sdist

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


def _wheel_name(names: Iterable[str]) -> str:
    if len(distinct := sorted(set(names))) > 1:
        raise ArchflagsError(
            f"the tiers' wheels differ in name: {', '.join(distinct)}",
            "Make the version the same in every build, without the time of day or the flags.",
        )
    return distinct[0]


def pack_builds(
    builds: Sequence[Build],
    compiler: Sequence[str],
    scratch: Path,
    wheel: Path,
    from_baseline: Sequence[str] = (),
) -> Placement:
    """Fuse the builds, best first, and write them as one wheel."""
    files, placement = fuse(builds, compiler, scratch, from_baseline)
    if placement.loaders:
        manifest = files[f"{dist_info(files)}/{MANIFEST}"] = scratch / MANIFEST
        manifest.write_text(manifest_of(placement), "utf-8")
    pack_wheel(files, wheel)
    return placement


def make_wheel(plan: Plan, project: Path, output: Path, options: Options) -> Path:
    _check_places(project, output)
    names: list[str] = []

    def build_tier(site: Site) -> Files:
        built = backend.build_wheel(site)
        names.append(built.name)
        return unpack_wheel(built, site.output)

    with workspace_for(project.resolve().name) as workspace:
        folder = _project_folder(project, workspace)
        fleet_files = _fleet_files(plan, folder) if project.is_dir() else []
        source = copy_project(folder, options.root, workspace, fleet_files)
        if source.stale:
            stale = shortened_list(source.stale)
            progress(f"left out of the copies, as made by earlier builds: {stale}")
        with open_backend(options, workspace) as backend:
            builder = TierBuilder(plan, source, backend.environ, workspace)
            progress(f"{'installing' if options.isolation else 'checking'} what the build needs")
            # Asking a setup.py anything can compile code.
            builder.in_spare_copy(backend.prepare)
            builds = builder.build(build_tier, options.jobs)
        wheel = output / _wheel_name(names)
        placement = pack_builds(builds, compiler_command(), workspace, wheel, options.from_baseline)
    for line in summary(placement):
        progress(line)
    return wheel

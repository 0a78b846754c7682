"""From a project to its fleet wheel."""

from __future__ import annotations

import re
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.files import check_writable_folder
from archflags.plan.model import Plan
from archflags.reporting import progress
from archflags.runtime.manifest import MANIFEST, manifest_text
from archflags.tiers.binaries import reached
from archflags.tiers.builder import Build, Files, Site, TierBuilder
from archflags.tiers.folders import files_below, workspace_for
from archflags.tiers.fuse import check_held, fuse, place, report, summary
from archflags.tiers.interfaces import Interfaces
from archflags.tiers.placement import Placement
from archflags.tiers.source import copy_project, fleet_files
from archflags.toolchain.identify import compiler_command
from archflags.toolchain.suffixes import HEADERS
from archflags.wheel.archive import dist_info, pack_wheel, unpack_wheel
from archflags.wheel.backend import Backend, Options
from archflags.wheel.environment import Environment
from archflags.wheel.openers import opened_libraries, opens_libraries
from archflags.wheel.pyinstaller import hook_files
from archflags.wheel.run_paths import complete_run_paths
from archflags.wheel.sdist import unpack_sdist

_GIVE = "Give the folder that holds pyproject.toml or setup.py, an sdist, or NAME==VERSION."
# A bare name could be a mistyped folder, and would run a stranger's code.
_RELEASE = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*==\s*[\w.!+*-]+\s*")


def _check_places(project: Path, output: Path) -> None:
    """Fail now on what would otherwise fail after the builds."""
    if sysconfig.get_platform() != "linux-x86_64":
        raise ArchflagsError("a fleet wheel is built on x86-64 Linux", "Build it in a container.")
    if not project.exists() and not _RELEASE.fullmatch(str(project)):
        raise ArchflagsError("no such file or folder", _GIVE, project)
    check_writable_folder(output)


def _project_folder(project: Path, workspace: Path) -> Path:
    folder = project if project.is_dir() else unpack_sdist(project, workspace / "sdist")
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise ArchflagsError("it is not a Python project", _GIVE, project)
    return folder.resolve()


def _wheel_name(names: Iterable[str]) -> str:
    if len(distinct := sorted(set(names))) > 1:
        raise ArchflagsError(
            f"the tiers' wheels differ in name: {', '.join(distinct)}",
            "Make the version the same in every build, without the time of day or the flags.",
        )
    return distinct[0]


def _pin_differing(placement: Placement, interfaces: Interfaces) -> None:
    """Keep at the baseline each library whose interface differs, if code outside the tiers uses it.

    That is Python code that opens it, a file that stays at the baseline, or a user of its headers.
    """
    files = placement.builds[-1].files
    libraries = placement.libraries - placement.extensions
    exposed = libraries - placement.imported | opened_libraries(files, libraries)
    exposed |= reached(placement.needs, placement.pinned) & libraries
    for name in sorted(libraries if any(file.endswith(HEADERS) for file in files) else exposed):
        if difference := interfaces.difference(name):
            placement.pin_with_users([name], difference.cause)


def pack_builds(
    builds: Sequence[Build],
    compiler: Sequence[str],
    scratch: Path,
    wheel: Path,
    from_baseline: Sequence[str] = (),
) -> list[str]:
    """Fuse the builds, best first, and write them as one wheel. Returns the summary."""
    placement, interfaces = place(builds, from_baseline)
    check_held(placement, placement.extensions)
    _pin_differing(placement, interfaces)
    files = fuse(placement, compiler, scratch)
    lines = [*summary(placement, files), *interfaces.summary()]
    if placement.selected:
        complete_run_paths(placement)
        listed = {
            build.target: {placement.stored(name, tier) for name in placement.selected}
            for tier, build in enumerate(builds)
        }
        added = hook_files(placement, files)
        added[f"{dist_info(files)}/{MANIFEST}"] = manifest_text(listed)
        for number, (name, text) in enumerate(added.items()):
            files[name] = scratch / f"member-{number}"
            files[name].write_text(text, "utf-8")
    pack_wheel(files, wheel)
    return lines or ["the project has no native code, so this is its ordinary wheel"]


def make_wheel(plan: Plan, project: Path, output: Path, options: Options) -> Path:
    """`project` is a folder, an sdist, or NAME==VERSION."""
    _check_places(project, output)
    names: list[str] = []

    def build_tier(site: Site) -> Files:
        built = backend.build_wheel(site)
        names.append(built.name)
        return unpack_wheel(built, site.output)

    with workspace_for(project.resolve().name) as workspace:
        environment = Environment(options.python, workspace, isolated=options.isolation)
        if not project.exists() and (release := _RELEASE.fullmatch(str(project))):
            progress(f"downloading {project}")
            project = environment.download_sdist(release[1], str(project))
        folder = _project_folder(project, workspace)
        also = fleet_files(plan, folder) if project.is_dir() else []
        source = copy_project(folder, options.root, workspace, also)
        source.report_stale()
        if len(plan.tiers) > 1 and opens_libraries(files_below(source.copy)):
            environment.environ["ARCHFLAGS_TYPES"] = "1"
        backend = Backend(options, environment)
        builder = TierBuilder(plan, source, environment.environ, workspace, strict=options.strict)
        progress(f"{'installing' if options.isolation else 'checking'} what the build needs")
        # Asking a setup.py anything can compile code.
        builder.in_spare_copy(backend.prepare)
        builds = builder.build(build_tier, options.jobs)
        wheel = output / _wheel_name(names)
        lines = pack_builds(builds, compiler_command(), workspace, wheel, options.from_baseline)
    report(plan, builds, lines)
    return wheel

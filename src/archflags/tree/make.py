"""From a project and its build command to one tree."""

from __future__ import annotations

import os
import posixpath
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.plan.model import Plan
from archflags.tiers.builder import Build, Files, Site, TierBuilder
from archflags.tiers.environment import install_variables, tier_command
from archflags.tiers.failures import failed_build
from archflags.tiers.folders import workspace_for
from archflags.tiers.fuse import check_held, fuse, place, report, summary
from archflags.tiers.placement import Placement
from archflags.tiers.source import copy_project, fleet_files
from archflags.toolchain.identify import compiler_command
from archflags.tree.collect import check_reach, collect, staging_folder, taken_paths
from archflags.tree.output import check_replaceable, write_tree


class Options(NamedTuple):
    #: The results, from the working folder. With none, they are what lands under $DESTDIR.
    take: Sequence[Path] = ()
    strict: bool = False
    #: How many tiers build at once; None for one a core.
    jobs: int | None = None
    #: The folder to copy, where the build reads files above the working one.
    root: Path | None = None
    #: Patterns of files that are the baseline's in every tier.
    from_baseline: Sequence[str] = ()


def _process_name_links(placement: Placement) -> dict[str, str]:
    """The kernel names a process after the last part of the path that was run."""
    links = {}
    for name in placement.selected - placement.libraries:
        folder, file = posixpath.split(name)
        for tier in placement.tiers:
            link = posixpath.join(folder, placement.link_folder(tier), file)
            links[link] = f"../../{posixpath.basename(placement.stored(name, tier))}"
    return links


def write_builds(
    builds: Sequence[Build],
    compiler: Sequence[str],
    scratch: Path,
    output: Path,
    from_baseline: Sequence[str] = (),
) -> list[str]:
    """Fuse the builds, best first, and write them as one tree. Returns the summary."""
    placement, interfaces = place(builds, from_baseline)
    check_held(placement, placement.names)
    for name in sorted(placement.libraries - placement.extensions):
        if difference := interfaces.difference(name):
            raise difference
    files = fuse(placement, compiler, scratch)
    main_file = min(placement.names, key=lambda n: (n in placement.libraries, n), default="")
    write_tree(files, _process_name_links(placement), main_file, output)
    lines = [*summary(placement, files), *interfaces.summary()]
    return lines or [
        "the result holds no program or shared library, so all of it is the baseline's"
    ]


def make_tree(plan: Plan, command: Sequence[str], output: Path, options: Options) -> None:
    if sysconfig.get_platform() != "linux-x86_64":
        raise ArchflagsError("a tree is built on x86-64 Linux", "Build it in a container.")
    project = Path.cwd()
    check_replaceable(output)
    taken = taken_paths(options.take, project)

    def build_tier(site: Site) -> Files:
        staging_folder(site).mkdir()
        words = tier_command(plan, site.target, source.within(site.scratch), command)
        try:
            site.run(words, install_variables(staging_folder(site), site.environ))
        except subprocess.CalledProcessError as error:
            raise failed_build(f"the {site.target.name} build", site.log, error) from None
        return collect(site, taken)

    with workspace_for(project.name) as workspace:
        also, without = fleet_files(plan, project), Path(os.path.realpath(output))
        source = copy_project(project, options.root, workspace, also, without)
        check_reach(taken, project, source.original)
        source.report_stale()
        environ = os.environ | ({"ARCHFLAGS_TYPES": "1"} if len(plan.tiers) > 1 else {})
        builder = TierBuilder(plan, source, environ, workspace, strict=options.strict)
        builds = builder.build(build_tier, options.jobs, command)
        lines = write_builds(builds, compiler_command(), workspace, output, options.from_baseline)
    report(plan, builds, lines)

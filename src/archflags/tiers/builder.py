"""Building a project once for each tier, side by side, with any command."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple, TypeVar

from archflags.fleet.machine import this_host
from archflags.isa.levels import Target
from archflags.launcher.events import Event, recording
from archflags.plan.model import Plan, Tier
from archflags.plan.tiers import best_first
from archflags.reporting import progress
from archflags.tiers.commands import BuildError, Processes
from archflags.tiers.environment import tier_environment
from archflags.tiers.source import Source
from archflags.toolchain.buildable import buildable_tiers
from archflags.toolchain.identify import compiler_command

T = TypeVar("T")

#: Each file's name in the result, and where its content lies.
Files = Mapping[str, Path]

FOLDER_MARK = b"<build>"


class Site(NamedTuple):
    """Where and how one tier is built."""

    target: Target
    #: The project's folder, in a clean copy.
    project: Path
    environ: Mapping[str, str]
    #: A folder for the build's own use, which goes when the build ends.
    scratch: Path
    #: A path, not yet created, for the files that the build hands back.
    output: Path
    #: Runs the build's commands, so that another tier's failure can stop them.
    processes: Processes


class Build(NamedTuple):
    target: Target
    files: Files
    #: Its own folders: that of its sources, and that of its compilers' shims.
    folders: tuple[Path, ...]
    #: Some compiler ran through the tier's shims.
    held: bool = True

    def without_paths(self, data: bytes) -> bytes:
        """Files that differ only by where they were built count as the same."""
        for folder in self.folders:
            data = data.replace(os.fsencode(folder), FOLDER_MARK)
        return data


class TierBuilder:
    def __init__(
        self, plan: Plan, source: Source, environ: Mapping[str, str], workspace: Path
    ) -> None:
        self._plan, self._source, self._environ, self._workspace = plan, source, environ, workspace
        self._cores, self._processes = len(os.sched_getaffinity(0)), Processes()
        self._targets, messages = buildable_tiers(plan, compiler_command())
        for message in messages:
            progress(message)

    def _site(self, target: Target, name: str, cores: int) -> Site:
        scratch = self._workspace / name
        source = self._source.copied_to(scratch)
        environ = tier_environment(self._plan, target, source, self._environ, cores)
        output = self._workspace / f"{name}-output"
        return Site(target, source.copy / source.project, environ, scratch, output, self._processes)

    def in_spare_copy(self, step: Callable[[Site], T]) -> T:
        """Run a step that must leave no trace in the tiers' copies, at the baseline."""
        site = self._site(self._plan.baseline, "spare", self._cores)
        try:
            return step(site)
        finally:
            shutil.rmtree(site.scratch, ignore_errors=True)

    def _substitute(self, target: Target, error: BuildError, events: list[Event]) -> Target | None:
        """What to build for a tier that failed through no fault of the project's code."""
        if target == self._plan.baseline:
            raise error
        if error.illegal_instruction and not target.features <= this_host().features:
            progress(
                f"{target.name}: left out, because the build runs its own code and this machine "
                "cannot. Build on the fleet's newest CPU to have it."
            )
            return None
        # The project may have chosen a compiler that does not know the tier's features.
        for old_compiler in {event.subject for event in events if event.action == "unable"}:
            alone = self._plan._replace(tiers=(Tier(target, ()),))
            (lower,), messages = buildable_tiers(alone, [old_compiler])
            if lower != target:
                progress(*messages)
                return None if lower in self._targets else lower
        raise error

    def _build(
        self, step: Callable[[Site], Files], target: Target, name: str, cores: int
    ) -> Build | None:
        started = time.monotonic()
        progress(f"{target.name}: building")
        site = self._site(target, name, cores)
        try:
            with recording(Path(site.environ["ARCHFLAGS_LOG"])) as events:
                files = step(site)
        except BuildError as error:
            lower = self._substitute(target, error, events)
            shutil.rmtree(site.scratch, ignore_errors=True)
            return self._build(step, lower, name, cores) if lower else None
        shutil.rmtree(site.scratch, ignore_errors=True)
        progress(f"{target.name}: built in {time.monotonic() - started:.0f} s")
        folders = site.scratch, Path(site.environ["ARCHFLAGS_TIER_LAUNCHER"]).parent
        return Build(target, files, folders, held=any(event.source for event in events))

    def build(self, step: Callable[[Site], Files], jobs: int | None) -> list[Build]:
        """Run the step for each tier, the baseline first, until one fails. Best tier first."""
        jobs = min(jobs or self._cores, len(self._targets))
        share = -(-self._cores // jobs)
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = [
                    pool.submit(self._build, step, target, f"tier-{number:02}", share)
                    for number, target in enumerate(reversed(self._targets))
                ]
                for future in as_completed(futures):
                    future.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._processes.stop()
        builds = {build.target: build for future in futures if (build := future.result())}
        return [builds[target] for target in best_first(builds)]

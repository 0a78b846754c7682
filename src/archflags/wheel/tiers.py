"""Building a project once for each tier, side by side."""

from __future__ import annotations

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from archflags.build.identify import compiler_command
from archflags.dispatch.tiers import buildable_tiers
from archflags.fleet.machine import this_host
from archflags.isa.levels import Target
from archflags.plan.model import Plan, Tier
from archflags.plan.tiers import best_first
from archflags.wheel.archive import unpack_wheel
from archflags.wheel.backend import Backend
from archflags.wheel.environment import tier_environment
from archflags.wheel.failure import BuildError
from archflags.wheel.model import Build
from archflags.wheel.options import Report
from archflags.wheel.source import Source


class TierBuilder:
    def __init__(
        self, plan: Plan, source: Source, backend: Backend, workspace: Path, report: Report
    ) -> None:
        self._plan, self._source, self._backend = plan, source, backend
        self._workspace, self._report = workspace, report
        self._cores = len(os.sched_getaffinity(0))
        self._targets, messages = buildable_tiers(plan, compiler_command())
        for message in messages:
            report(message)

    def _fresh_copy(self, target: Target, folder: Path, cores: int) -> tuple[Path, dict[str, str]]:
        source = self._source.copied_to(folder)
        environ = tier_environment(self._plan, target, source, self._backend.environ, cores)
        return source.copy / source.project, environ

    def prepare(self) -> None:
        """It gets a copy of its own, because asking a setup.py anything can compile code."""
        folder = self._workspace / "requirements"
        project, environ = self._fresh_copy(self._plan.baseline, folder, self._cores)
        self._backend.prepare(project, environ, folder / "log")
        shutil.rmtree(folder, ignore_errors=True)

    def _substitute(self, target: Target, error: BuildError) -> Target | None:
        """What to build for a tier that failed through no fault of the project's code."""
        if target == self._plan.baseline:
            raise error
        if error.illegal_instruction and not target.features <= this_host().features:
            self._report(
                f"{target.name}: left out, because the build runs its own code and this machine "
                "cannot. Build on the fleet's newest CPU to have it."
            )
            return None
        if error.old_compiler:
            alone = self._plan._replace(tiers=(Tier(target, ()),))
            (lower,), messages = buildable_tiers(alone, [error.old_compiler])
            if lower != target:
                self._report(*messages)
                return None if lower in self._targets else lower
        raise error

    def _build(self, target: Target, number: int, cores: int) -> Build | None:
        started, folder = time.monotonic(), self._workspace / f"tier-{number:02}"
        self._report(f"{target.name}: building")
        project, environ = self._fresh_copy(target, folder, cores)
        try:
            wheel = self._backend.build_wheel(project, environ, folder, f"the {target.name} build")
        except BuildError as error:
            lower = self._substitute(target, error)
            shutil.rmtree(folder, ignore_errors=True)
            return self._build(lower, number, cores) if lower else None
        files = unpack_wheel(wheel, self._workspace / f"wheel-{number:02}")
        folders = folder, Path(environ["ARCHFLAGS_TIER_LAUNCHER"]).parent
        built = Build(target, wheel.name, files, folders, os.path.exists(environ["ARCHFLAGS_LOG"]))
        shutil.rmtree(folder, ignore_errors=True)
        self._report(f"{target.name}: built in {time.monotonic() - started:.0f} s")
        return built

    def build(self, jobs: int | None) -> list[Build]:
        """Best first. The baseline starts first, and the first failure stops the rest."""
        jobs = min(jobs or self._cores, len(self._targets))
        share = -(-self._cores // jobs)
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = [
                    pool.submit(self._build, target, number, share)
                    for number, target in enumerate(reversed(self._targets))
                ]
                for future in as_completed(futures):
                    future.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._backend.processes.stop()
        builds = {build.target: build for future in futures if (build := future.result())}
        return [builds[target] for target in best_first(builds)]

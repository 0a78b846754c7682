"""Building a project once for each tier, side by side."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from archflags.isa.levels import Target
from archflags.plan.model import Plan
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

    def _build(self, target: Target, number: int, cores: int) -> Build | None:
        started, folder = time.monotonic(), self._workspace / f"tier-{number:02}"
        self._report(f"{target.name}: building")
        project, environ = self._fresh_copy(target, folder, cores)
        try:
            wheel = self._backend.build_wheel(project, environ, folder, f"the {target.name} build")
        except BuildError as error:
            if target == self._plan.baseline or not error.illegal_instruction:
                raise
            self._report(
                f"{target.name}: left out, because the build runs its own code and this machine "
                "cannot. Build on the fleet's newest CPU to have it."
            )
            return None
        files = unpack_wheel(wheel, self._workspace / f"wheel-{number:02}")
        shutil.rmtree(folder, ignore_errors=True)
        self._report(f"{target.name}: built in {time.monotonic() - started:.0f} s")
        return Build(target, wheel.name, files, folder)

    def build(self, targets: Sequence[Target], jobs: int | None) -> list[Build]:
        """In the order given. The baseline starts first, and the first failure stops the rest."""
        jobs = min(jobs or self._cores, len(targets))
        share = -(-self._cores // jobs)
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = [
                    pool.submit(self._build, target, number, share)
                    for number, target in enumerate(reversed(targets))
                ]
                for future in as_completed(futures):
                    future.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._backend.processes.stop()
        return [build for future in reversed(futures) if (build := future.result())]

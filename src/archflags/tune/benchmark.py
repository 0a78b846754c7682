"""Running the user's benchmark in a built copy, for its time, its profile and its result."""

from __future__ import annotations

import os
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.files import MIB, sha256_of
from archflags.tiers.commands import Processes
from archflags.tune.budget import Budget
from archflags.tune.copies import Copy
from archflags.tune.results import Comparison, Result
from archflags.tune.sampler import INTERVAL, Sampler

# Longer output is data, not a report, and is compared by its hash.
_MOST_TEXT = MIB
_SHOWN_BYTES = 1500


class BenchmarkError(ArchflagsError):
    """The benchmark failed in one copy."""

    def __init__(self, what: str, output: str = "") -> None:
        super().__init__("\n  ".join([what, *output.splitlines()]))
        self.what = what


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    result: Result


def _timed(
    command: str, copy: Copy, sampler: Sampler | None, processes: Processes
) -> tuple[int, float, float]:
    """The exit status, and the seconds by the clock and of CPU time. Output stays in the copy."""
    environ = os.environ | copy.variables | {"PWD": str(copy.project)}
    with (copy.folder / "stdout").open("wb") as out, (copy.folder / "stderr").open("wb") as errors:
        started = time.perf_counter()
        process = processes.start(["sh", "-c", command], str(copy.project), environ, out, errors)
    while not (ended := os.wait4(process.pid, os.WNOHANG if sampler else 0))[0] and sampler:
        sampler.sample(process.pid)
        time.sleep(INTERVAL)
    seconds, (_, status, usage) = time.perf_counter() - started, ended
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, seconds, usage.ru_utime + usage.ru_stime


def _tail(path: Path) -> str:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _SHOWN_BYTES, 0))
        return stream.read().decode(errors="replace")


def _as_text(path: Path, copy: Copy, is_searched: bool) -> str:
    with path.open("rb") as stream:
        head = stream.read(-1 if is_searched else _MOST_TEXT + 1)
    if is_searched or (len(head) <= _MOST_TEXT and b"\0" not in head):
        return head.replace(os.fsencode(copy.folder), b"").decode(errors="backslashreplace")
    return f"sha256_{sha256_of(path).hex()}"


class Benchmark:
    def __init__(
        self, command: str, compare: str | None, check: str | None, budget: Budget
    ) -> None:
        self._command, self._check, self._budget = command, check, budget
        self._is_searched = bool(compare)
        self.comparison = Comparison(compare, is_stated=bool(compare or check))
        #: A benchmark that keeps one thread busy is timed by its CPU time, which other load
        #: disturbs less.
        self.by_cpu_time = False
        self._warm: set[Path] | None = None

    def warm_up_from_now(self, warm: Copy) -> None:
        """Leave out the first run in each other copy, which makes inputs or fills caches."""
        self._warm = {warm.folder}

    def _shell(
        self, what: str, command: str, copy: Copy, limit: float, sampler: Sampler | None = None
    ) -> tuple[float, float]:
        """The seconds by the clock and of CPU time."""
        processes = Processes()
        work = partial(_timed, command, copy, sampler, processes)
        try:
            code, seconds, cpu_seconds = self._budget.run(what, limit, work, processes)
        except TimeoutError:
            raise BenchmarkError(f"{what} was stopped after {limit:.0f} s") from None
        if code:
            how = f"died of signal {-code}" if code < 0 else f"exited with status {code}"
            shown = _tail(copy.folder / "stderr") or _tail(copy.folder / "stdout")
            raise BenchmarkError(f"{what} {how} at {copy.tier.name}", shown)
        return seconds, cpu_seconds

    def run(self, copy: Copy, sampler: Sampler | None = None, limit: float = float("inf")) -> Run:
        if self._warm is not None and copy.folder not in self._warm:
            self._shell("the benchmark", self._command, copy, limit)
            self._warm.add(copy.folder)
        seconds, cpu_seconds = self._shell("the benchmark", self._command, copy, limit, sampler)
        if self._check:
            self._shell("--check", self._check, copy, limit)
        output = _as_text(copy.folder / "stdout", copy, self._is_searched)
        return Run(seconds, cpu_seconds, self.comparison.result(output))

    def cost(self, run: Run) -> float:
        return max(run.cpu_seconds if self.by_cpu_time else run.seconds, 1e-6)

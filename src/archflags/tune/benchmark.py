"""Running the user's benchmark in a built copy, for its time, its profile and its result."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.files import MIB, sha256_of
from archflags.toolchain.programs import start
from archflags.tune.budget import Budget, OutOfTimeError, within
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


class _Shell:
    """One shell command in a copy. Its output is left in the copy's folder."""

    def __init__(self, command: str, copy: Copy, sampler: Sampler | None) -> None:
        self._command, self._copy, self._sampler = command, copy, sampler
        self._lock = threading.Lock()
        self._group: int | None = None
        self._is_stopped = False

    def _start(self) -> subprocess.Popen[bytes]:
        copy = self._copy
        with (copy.folder / "stdout").open("wb") as out, (copy.folder / "stderr").open("wb") as err:
            return start(
                ["sh", "-c", self._command],
                cwd=copy.project,
                env=os.environ | copy.variables | {"PWD": str(copy.project)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def run(self) -> tuple[int, float, float]:
        """The exit status, and the seconds by the clock and of CPU time."""
        with self._lock:
            if self._is_stopped:
                raise TimeoutError
            started, process = time.perf_counter(), self._start()
            self._group = process.pid
        sampler = self._sampler
        while not (ended := os.wait4(process.pid, os.WNOHANG if sampler else 0))[0] and sampler:
            sampler.sample(process.pid)
            time.sleep(INTERVAL)
        seconds, (_, status, usage) = time.perf_counter() - started, ended
        process.returncode = os.waitstatus_to_exitcode(status)
        return process.returncode, seconds, usage.ru_utime + usage.ru_stime

    def stop(self) -> None:
        with self._lock, suppress(ProcessLookupError, PermissionError):
            self._is_stopped = True
            if self._group:
                os.killpg(self._group, signal.SIGKILL)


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
        shell, allowed = _Shell(command, copy, sampler), min(limit, self._budget.seconds_left)
        try:
            code, seconds, cpu_seconds = within(allowed, shell.run, shell.stop)
        except TimeoutError:
            if allowed < limit:
                raise OutOfTimeError(what, self._budget.minutes) from None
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

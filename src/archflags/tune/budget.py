"""How many builds and how much time a run may spend."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from archflags.errors import ArchflagsError
from archflags.isa.levels import Target
from archflags.reporting import progress
from archflags.text import shortened
from archflags.tiers.commands import Processes, finished

T = TypeVar("T")

# Builds and runs vary, and the last ones must not be cut off.
_SAFETY = 1.25
#: With all its extras, a tier's name can fill a line.
TIER_WIDTH = 32


class OutOfTimeError(ArchflagsError):
    def __init__(self, what: str, minutes: float) -> None:
        super().__init__(
            f"{what} does not fit in the budget of {minutes:g} minutes",
            "Raise --minutes, or give a shorter benchmark: about a second is enough.",
        )


class Budget:
    def __init__(self, minutes: float, builds: int) -> None:
        self.minutes, self.most_builds = minutes, builds
        self.builds = 0
        #: What one build and one run of the benchmark have been seen to take.
        self.build_seconds = self.run_seconds = 0.0
        #: The builds and runs that are set aside for later steps.
        self.reserved = 0, 0
        self._started = time.monotonic()

    @property
    def seconds_spent(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self.minutes * 60 - self.seconds_spent

    def _seconds_for(self, builds: int, runs: int) -> float:
        return _SAFETY * (builds * self.build_seconds + runs * self.run_seconds)

    @property
    def seconds_free(self) -> float:
        return self.seconds_left - self._seconds_for(*self.reserved)

    def allows(self, builds: int = 0, runs: int = 0) -> bool:
        has_builds = self.builds + builds + self.reserved[0] <= self.most_builds
        return has_builds and self._seconds_for(builds, runs) < self.seconds_free

    def report(self, message: str, tier: Target | None = None) -> None:
        spent = f"{self.seconds_spent / 60:.1f}/{self.minutes:g} min"
        subject = f"{shortened(tier.name, TIER_WIDTH)}: " if tier else ""
        progress(f"[{self.builds}/{self.most_builds} builds, {spent}] {subject}{message}")

    def run(self, what: str, limit: float, work: Callable[[], T], processes: Processes) -> T:
        """What `work` returns, or TimeoutError after `limit` seconds. Its processes always end.

        The work has a thread of its own, where no signal can come between starting a program and
        noting it down.
        """
        allowed = min(limit, self.seconds_left)
        with futures.ThreadPoolExecutor(1) as pool:
            try:
                for result in finished([pool.submit(work)], allowed):
                    return result
            finally:
                processes.stop()
        raise OutOfTimeError(what, self.minutes) if allowed < limit else TimeoutError

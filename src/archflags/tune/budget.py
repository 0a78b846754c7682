"""How many builds and how much time a run may spend."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from archflags.errors import ArchflagsError
from archflags.reporting import progress

# Builds and runs vary, and the last ones must not be cut off.
_SAFETY = 1.25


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

    def allows(self, builds: int = 0, runs: int = 0) -> bool:
        builds, runs = builds + self.reserved[0], runs + self.reserved[1]
        seconds = builds * self.build_seconds + runs * self.run_seconds
        return self.builds + builds <= self.most_builds and seconds * _SAFETY < self.seconds_left

    def report(self, message: str) -> None:
        spent = f"{self.seconds_spent / 60:.1f}/{self.minutes:g} min"
        progress(f"[{self.builds}/{self.most_builds} builds, {spent}] {message}")


@contextmanager
def time_limit(seconds: float, stop: Callable[[], None]) -> Iterator[threading.Event]:
    """Call `stop` when the time is up, and again when the block ends. The event says which."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        stop()

    timer = threading.Timer(min(max(seconds, 0), threading.TIMEOUT_MAX), expire)
    timer.start()
    try:
        yield expired
    finally:
        timer.cancel()
        stop()

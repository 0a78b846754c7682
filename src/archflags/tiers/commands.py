"""Running a tier's commands so that any thread can stop them."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import IO, TypeVar

from archflags.toolchain.programs import start

T = TypeVar("T")

_GRACE_SECONDS, _WAKE_SECONDS = 3, 0.2


def finished(work: Iterable[Future[T]], seconds: float = math.inf) -> Iterator[T]:
    """The results as they come, until the time is up.

    Python sleeps through a signal that comes just before a wait, or goes to another thread. So
    that Ctrl-C never has to wait for a whole build, this wakes now and then.
    """
    pending, end = set(work), time.monotonic() + seconds
    while pending and (left := end - time.monotonic()) > 0:
        done, pending = wait(pending, min(left, _WAKE_SECONDS), FIRST_COMPLETED)
        yield from (future.result() for future in done)


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _end(process: subprocess.Popen[bytes]) -> None:
    # Ninja puts each compiler in a group of its own, and passes on only what it can catch.
    _signal_group(process, signal.SIGINT)
    _signal_group(process, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    _signal_group(process, signal.SIGKILL)


class Processes:
    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self.is_stopped = False

    def start(
        self,
        command: Sequence[str],
        folder: str | None,
        environ: Mapping[str, str],
        output: IO[bytes],
        errors: IO[bytes],
    ) -> subprocess.Popen[bytes]:
        """Start a command in a process group of its own, which `stop` ends."""
        with self._lock:
            if self.is_stopped:
                raise subprocess.CalledProcessError(-signal.SIGTERM, command)
            process = start(
                command,
                cwd=folder,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            self._running.add(process)
        return process

    def run(
        self, command: Sequence[str], folder: str | None, environ: Mapping[str, str], log: Path
    ) -> None:
        """As `subprocess.check_call`, with all output added to `log`."""
        with log.open("ab") as output:
            process = self.start(command, folder, environ, output, output)
        try:
            status = process.wait()
        except BaseException:
            _end(process)
            raise
        with self._lock:
            self._running.remove(process)
        if status:
            raise subprocess.CalledProcessError(status, command)

    def stop(self) -> None:
        """End what runs, and start nothing more."""
        with self._lock:
            self.is_stopped = True
            running = list(self._running)
        for process in running:
            _end(process)

"""Running builds so that each, with all its children, can be stopped from another thread."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

_GRACE_SECONDS = 3


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _end(process: subprocess.Popen[bytes]) -> None:
    # Ninja puts each compiler in a group of its own, and passes on only what it can catch.
    _signal_group(process, signal.SIGINT)
    _signal_group(process, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    if process.poll() is None:
        _signal_group(process, signal.SIGKILL)


class Processes:
    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def run(
        self, command: Sequence[str], folder: str | None, environ: Mapping[str, str], log: Path
    ) -> None:
        """As `subprocess.check_call`, with all output added to `log`."""
        with self._lock, log.open("ab") as output:
            if self._stopped:
                raise subprocess.CalledProcessError(-signal.SIGTERM, command)
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            self._running.add(process)
        status = process.wait()
        with self._lock:
            self._running.remove(process)
        if status:
            raise subprocess.CalledProcessError(status, command)

    def stop(self) -> None:
        """End what runs, and start nothing more."""
        with self._lock:
            self._stopped = True
            running = list(self._running)
        for process in running:
            _end(process)

"""Running a tier's commands so that any thread can stop them, and reporting one that fails."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from archflags.errors import ArchflagsError
from archflags.toolchain.programs import start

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


_CONTEXT, _FROM_CAUSE, _TAIL, _WIDEST = 3, 40, 25, 500
_COMPILER_ERROR = re.compile(
    r"\S: (fatal )?error:|^error\[E\d+\]|undefined reference to|^CMake Error|: ERROR:",
    re.IGNORECASE,
)
_ILLEGAL = re.compile(
    r"Illegal instruction|SIGILL|(status|code[= ]|Error) ?(-4|132|252)\b"
    # Go's runtime and glibc's loader check first.
    r"|can only be run on (AMD64 )?processors with|CPU ISA level is lower"
)


class BuildError(ArchflagsError):
    def __init__(self, what: str, output: str) -> None:
        super().__init__(f"{what} failed:\n{_excerpt(output)}")
        #: The build ran its own code, which this machine's CPU could not execute.
        self.illegal_instruction = bool(_ILLEGAL.search(output))
        self.compiler_failed = any(map(_COMPILER_ERROR.search, output.splitlines()))
        self.output = output
        #: The compilers that it ran, and that do not know the tier's features.
        self.old_compilers: set[str] = set()


def _excerpt(output: str) -> str:
    """The first compiler error, which parallel jobs may have pushed far up, and the end."""
    lines = output.rstrip().splitlines()
    shown = set(range(max(len(lines) - _TAIL, 0), len(lines)))
    errors = [number for number, line in enumerate(lines) if _COMPILER_ERROR.search(line)]
    # Configure checks fail on purpose, so the last error is shown as well.
    for cause in errors[:1] + errors[-1:]:
        shown.update(range(max(cause - _CONTEXT, 0), min(cause + _FROM_CAUSE, len(lines))))
    excerpt = []
    for number in sorted(shown):
        if number and number - 1 not in shown:
            excerpt.append("...")
        line = lines[number]
        excerpt.append(line if len(line) <= _WIDEST else f"{line[:_WIDEST]} ...")
    return "\n".join(f"  {line}" for line in excerpt)


def failed_build(what: str, log: Path, error: Exception) -> BuildError:
    """The error for a command whose output went to `log`."""
    output = log.read_text("utf-8", "replace") if log.exists() else ""
    if isinstance(error, subprocess.CalledProcessError):
        return BuildError(what, f"{output}[ended with status {error.returncode}]")
    return BuildError(what, f"{output}{error}")

"""A sampling profiler that needs only /proc.

perf is closed to users on Debian and Ubuntu and in containers, and a preloaded library cannot
enter a static program. So each running process is stopped for a moment, and its place is read
from /proc/PID/task/TID/syscall. See proc(5).
"""

from __future__ import annotations

import os
import signal
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

INTERVAL = 0.0005
# How far up the stack to look for the project's code that called a library.
_STACK_BYTES = 2048
_STOP_SECONDS = 0.1


class Place(NamedTuple):
    file: str
    offset: int


class _Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    file: str


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as stream:
        return stream.read()


def _threads(pid: int) -> Iterator[tuple[int, str]]:
    """Each thread of a process and its descendants: the process, and the thread's folder."""
    with suppress(OSError):
        for tid in os.listdir(f"/proc/{pid}/task"):
            folder = f"/proc/{pid}/task/{tid}"
            yield pid, folder
            for child in _read(f"{folder}/children").split():
                yield from _threads(int(child))


def _is_running(thread: str) -> bool:
    try:
        return _read(f"{thread}/stat").rpartition(b") ")[2].startswith(b"R")
    except OSError:
        return False


def _registers(thread: str) -> tuple[int, int]:
    """The stack pointer and the program counter, once the thread has stopped."""
    deadline = time.monotonic() + _STOP_SECONDS
    while len(fields := _read(f"{thread}/syscall").split()) < 3:
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0)
    return int(fields[-2], 16), int(fields[-1], 16)


class Sampler:
    """Where a command and its children spend their time, within the files below one folder."""

    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "")
        #: CPU seconds by place.
        self.seconds: defaultdict[Place, float] = defaultdict(float)
        #: Seconds in which no thread wanted to run.
        self.idle_seconds = 0.0
        self._samples = self._running = 0
        self._weights: list[float] = []
        self._nanoseconds: dict[str, int] = {}
        self._mappings: dict[int, list[_Mapping]] = {}
        self._sampled_at = time.perf_counter()

    @property
    def parallelism(self) -> float:
        """The mean number of threads that were running, or waiting only for a core."""
        return self._running / max(self._samples, 1)

    @property
    def resolution(self) -> float:
        """The seconds that a typical sample stands for. Other load makes it coarser."""
        total = sum(self._weights)
        return sum(weight**2 for weight in self._weights) / total if total else INTERVAL

    def _load_mappings(self, pid: int) -> None:
        rows = (line.split(None, 5) for line in _read(f"/proc/{pid}/maps").splitlines())
        self._mappings[pid] = [
            _Mapping(start, end, int(row[2], 16), os.fsdecode(b"".join(row[5:])))
            for row in rows
            if b"x" in row[1]
            for start, end in [[int(edge, 16) for edge in row[0].split(b"-")]]
        ]

    def _mapping(self, pid: int, address: int) -> _Mapping | None:
        known = self._mappings.get(pid, ())
        return next((each for each in known if each.start <= address < each.end), None)

    def _place(self, pid: int, stack: int, counter: int) -> Place | None:
        """Time in a library goes to its caller, since flags can turn a loop into a call."""
        if self._mapping(pid, counter) is None:
            self._load_mappings(pid)
        own = [each for each in self._mappings[pid] if each.file.startswith(self._folder)]

        def addresses() -> Iterator[int]:
            yield counter
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                words = os.pread(memory.fileno(), _STACK_BYTES, stack & ~7)
            yield from (word for (word,) in struct.iter_unpack("<Q", words))

        for address in addresses() if own else ():
            for mapping in own:
                if mapping.start <= address < mapping.end:
                    return Place(mapping.file, address - mapping.start + mapping.offset)
        return None

    def _sample_thread(self, pid: int, thread: str) -> None:
        registers = _registers(thread)
        # Weighing by CPU time keeps other programs' load out of the profile.
        total = int(_read(f"{thread}/schedstat").split()[0])
        spent, self._nanoseconds[thread] = total - self._nanoseconds.get(thread, 0), total
        if place := self._place(pid, *registers):
            self.seconds[place] += spent / 1e9
            self._weights.append(spent / 1e9)

    def sample(self, root: int) -> None:
        running = [(pid, thread) for pid, thread in _threads(root) if _is_running(thread)]
        now = time.perf_counter()
        if not running:
            self.idle_seconds += now - self._sampled_at
        self._samples += 1
        self._running += len(running)
        for process in {pid for pid, _ in running}:
            # A process may end at any moment, or belong to another user.
            with suppress(OSError, OverflowError):
                os.kill(process, signal.SIGSTOP)
                try:
                    for pid, thread in running:
                        if pid == process:
                            self._sample_thread(pid, thread)
                finally:
                    os.kill(process, signal.SIGCONT)
        self._sampled_at = time.perf_counter()

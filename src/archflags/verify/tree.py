"""The threads of one run: waiting for them, and ending them all when time is up."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress

from archflags.toolchain.ptrace import WAIT_ALL, Thread

_TICK = 0.1
#: What outlives the command is followed until it has been idle for this many seconds.
IDLE_SECONDS = 3
#: The clock ticks of CPU time in that span up to which a polling daemon counts as idle.
_IDLE_TICKS = 10


class Tree:
    def __init__(self, root: int, timeout: float) -> None:
        #: What each process runs, by process id.
        self.programs: dict[int, str] = {}
        #: Each process's id, then its ancestors'.
        self.lineage: dict[int, tuple[int, ...]] = {root: (root,)}
        #: The root's exit status, once it has ended.
        self.status: int | None = None
        self.timed_out = False
        self.left_running: list[str] = []
        self._root = root
        self._threads = {root}
        self._killed = False
        self._deadline = time.monotonic() + timeout
        self._last_busy = 0.0
        self._last_work: dict[int, int] = {}

    def events(self) -> Iterator[tuple[int, int]]:
        """Each thread id and wait status, until no thread is left."""
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        try:
            while True:
                tid, status = os.waitpid(-1, WAIT_ALL)
                if os.WIFSTOPPED(status):
                    self._add(tid)
                    yield tid, status
                elif tid in self._threads:  # An orphan ends twice: as tracee, then as child.
                    self.drop(tid)
                    if tid == self._root:
                        self.status = os.waitstatus_to_exitcode(status)
                    yield tid, status
                    self.programs.pop(tid, None)
                    self.lineage.pop(tid, None)
        except ChildProcessError:
            return
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def drop(self, tid: int) -> None:
        self._threads.discard(tid)

    def kill(self) -> None:
        """SIGKILL, because a hung qemu can ignore SIGTERM."""
        self._killed = True
        for tid in list(self._threads):
            with suppress(ProcessLookupError):
                os.kill(tid, signal.SIGKILL)

    def _add(self, tid: int) -> None:
        if tid in self._threads:
            return
        self._threads.add(tid)
        with suppress(OSError):
            thread = Thread(tid)
            if self._killed:
                os.kill(tid, signal.SIGKILL)
            if thread.process() == tid:
                parent = int(thread.status(b"PPid"))
                self.programs[tid] = self.programs.get(parent, "a forked process")
                self.lineage[tid] = (tid, *self.lineage.get(parent, ()))

    def _tick(self, *_: object) -> None:
        if self._killed or not self._threads:
            return
        now = time.monotonic()
        ended = self.status is not None
        self.timed_out = now >= self._deadline
        if self.timed_out or (ended and self._idle(now)):
            self.left_running = sorted(set(self.programs.values())) if ended else []
            self.kill()

    def _idle(self, now: float) -> bool:
        work = {pid: _cpu_ticks(pid) for pid in self.programs}
        if not self._last_busy or any(
            ticks - self._last_work.get(pid, 0) > _IDLE_TICKS for pid, ticks in work.items()
        ):
            self._last_busy, self._last_work = now, work
        return now - self._last_busy >= IDLE_SECONDS


def _cpu_ticks(pid: int) -> int:
    """utime, stime, cutime and cstime of proc_pid_stat(5), added up."""
    try:
        return sum(map(int, Thread(pid).file("stat").rpartition(b")")[2].split()[11:15]))
    except OSError:
        return 0

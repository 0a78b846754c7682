"""Faults in the traced tree, and which of them a process did not survive."""

from __future__ import annotations

import os
import signal
import struct
from collections.abc import Callable
from typing import NamedTuple

from archflags.verify.instruction import LONGEST, Fault, describe
from archflags.verify.opcodes import is_scalar_fma
from archflags.verify.ptrace import Thread

#: Reads a thread's instruction pointer and stack pointer: qemu's copies, or the real ones.
Pointers = Callable[[], tuple[int, int]]

#: How far up the stack a signal frame is looked for.
_HANDLER_STACK = 256 * 1024
_MOST_KEPT = 100


class _Trap(NamedTuple):
    tid: int
    number: int
    fault: Fault
    pointers: Pointers
    #: RSP and RIP, side by side as in the frame that a signal handler runs below.
    frame: bytes


class Traps:
    """Tells a crash from a probe, in which a library tries an instruction and catches SIGILL."""

    def __init__(self) -> None:
        #: Illegal instructions that ended a process.
        self.fatal: list[Fault] = []
        #: Scalar FMAs that ended one with SIGSEGV, which qemu 7.2 can raise falsely.
        self.doubtful: list[Fault] = []
        self._seen: dict[tuple[int, bytes], Fault] = {}
        self._caught: dict[Fault, None] = {}
        self._latest: dict[int, _Trap] = {}

    @property
    def caught(self) -> list[Fault]:
        """Illegal instructions that a process outlived."""
        return [fault for fault in self._caught if fault not in self.fatal]

    def raised(self, thread: Thread, number: int, pointers: Pointers) -> None:
        if number not in (signal.SIGILL, signal.SIGSEGV):
            return
        address, stack = pointers()
        code = thread.read(address, LONGEST)
        if number == signal.SIGSEGV and not is_scalar_fma(code):
            return
        if (address, code) not in self._seen:
            self._seen[address, code] = describe(code, address, *_mapped_at(thread, address))
        fault = self._seen[address, code]
        if number == signal.SIGILL and len(self._caught) < _MOST_KEPT:
            self._caught[fault] = None
        frame = struct.pack("QQ", stack, address)
        self._latest[thread.process()] = _Trap(thread.tid, number, fault, pointers, frame)

    def exiting(self, thread: Thread) -> None:
        """A handler that reports and exits, as Go's does, has not recovered."""
        for pid, trap in self._latest.items():
            if trap.tid == thread.tid:
                if _in_handler(thread, trap):
                    self._record(self._latest.pop(pid))
                return

    def ended(self, pid: int, status: int) -> bool:
        """Note how a process ended. True if it died of its latest fault."""
        trap = self._latest.pop(pid, None)
        if trap is None or os.waitstatus_to_exitcode(status) != -trap.number:
            return False
        self._record(trap)
        return True

    def forget(self, pid: int) -> None:
        self._latest.pop(pid, None)

    def _record(self, trap: _Trap) -> None:
        faults = self.fatal if trap.number == signal.SIGILL else self.doubtful
        if trap.fault not in faults:
            faults.append(trap.fault)


def _in_handler(thread: Thread, trap: _Trap) -> bool:
    # After a longjmp, the frame can linger in a buffer that was never written. So there must be
    # a second sign: a bad exit status, or the signal still blocked.
    blocked = int(thread.status(b"SigBlk"), 16) >> (trap.number - 1) & 1
    if not (blocked or thread.event_message()):
        return False
    _, stack = trap.pointers()
    return trap.frame in thread.read(stack, _HANDLER_STACK)


def _mapped_at(thread: Thread, address: int) -> tuple[str | None, int]:
    """The file that is mapped at an address, and the offset in it. qemu maps files as they are."""
    for line in thread.file("maps").splitlines():
        span, _, offset, _, _, *name = line.split(maxsplit=5)
        start, end = (int(edge, 16) for edge in span.split(b"-"))
        if start <= address < end and name and name[0].startswith(b"/"):
            return os.fsdecode(name[0]), address - start + int(offset, 16)
    return None, 0

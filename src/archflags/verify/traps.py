"""Faults in the traced tree: what each one is, and which of them a process did not survive.

Most runs have no fault, so the decoder and the reader of ELF files are imported when one comes.
"""

from __future__ import annotations

import os
import signal
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.isa.features import Features
from archflags.toolchain.ptrace import Thread


class Fault(NamedTuple):
    #: None for code that was made at run time.
    file: str | None
    function: str | None
    #: The address in the file, as objdump and addr2line count; otherwise the one in memory.
    address: int | None
    #: None where SIGILL was sent, and no instruction raised it.
    instruction: str | None
    features: Features = frozenset()
    #: A trap that a compiler put there, which no CPU runs.
    deliberate: bool = False


def _describe(code: bytes, address: int, file: str | None, offset: int) -> Fault:
    from archflags.binary.file import open_elf
    from archflags.binary.instructions import decode_one
    from archflags.binary.symbols import function_at
    from archflags.toolchain.binutils import demangled

    function = None
    if file is not None:
        try:
            elf = open_elf(file)
            address = elf.address_of(offset) or offset
            symbol = function_at(elf, address)
            function = symbol and demangled([symbol.name])[0]
        except (ArchflagsError, OSError):  # Deleted since it was loaded, or not ELF.
            address = offset
    decoded = decode_one(code)
    if decoded is None:
        return Fault(file, function, address, f"bytes {code[:8].hex(' ')} ...")
    return Fault(file, function, address, decoded.text, decoded.features, decoded.is_trap)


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
    """Tells a crash from a trial, in which a library runs an instruction and catches SIGILL."""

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
        from archflags.binary.instructions import is_scalar_fma_from_memory

        address, stack = pointers()
        if number == signal.SIGSEGV and not is_scalar_fma_from_memory(_code_at(thread, address)):
            return
        fault = self.fault_at(thread, address)
        if number == signal.SIGILL and len(self._caught) < _MOST_KEPT:
            self._caught[fault] = None
        frame = struct.pack("QQ", stack, address)
        self._latest[thread.process()] = _Trap(thread.tid, number, fault, pointers, frame)

    def fault_at(self, thread: Thread, address: int) -> Fault:
        code = _code_at(thread, address)
        if (address, code) not in self._seen:
            self._seen[address, code] = _describe(code, address, *_mapped_at(thread, address))
        return self._seen[address, code]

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


def _code_at(thread: Thread, address: int) -> bytes:
    from archflags.binary.instructions import LONGEST

    return thread.read(address, LONGEST)


def _mapped_at(thread: Thread, address: int) -> tuple[str | None, int]:
    """The file that is mapped at an address, and the offset in it. qemu maps files as they are."""
    for start, end, offset, file in thread.mapped_files():
        if start <= address < end:
            return file, address - start + offset
    return None, 0


def guarded_features(thread: Thread) -> Features:
    """What the guards in a process's files ask of the CPU."""
    return frozenset().union(*(_guard_of(file) for *_, file in thread.mapped_files()))


@cache
def _guard_of(file: str) -> Features:
    from archflags.binary.file import open_elf
    from archflags.runtime.guard import guarded_baseline

    with suppress(ArchflagsError, OSError):
        if os.path.isfile(file) and (baseline := guarded_baseline(open_elf(file))):
            return baseline.features
    return frozenset()

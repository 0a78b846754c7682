"""The two system calls of qemu's that the supervisor steps into: open and write.

qemu keeps a fault that the program handles to itself, and tells only its log. A real log would be a
descriptor among the program's own, which a shell's `3>file` replaces and a daemon closes. So qemu
is handed a number that no descriptor can have, and a seccomp filter stops it when it writes there.
The thread then stands still at the fault, with its libraries still mapped. The code that picks a
tier reports its choice in the same way.
"""

from __future__ import annotations

import ctypes
import os
import struct

from archflags.runtime.selection import TIER_DESCRIPTOR
from archflags.toolchain import ptrace

LOG_NAME = b"/proc/archflags-log"
_LOG_DESCRIPTOR = 0x7FFFFFF0
_WRITE, _OPEN, _OPENAT = 1, 2, 257
_SKIP = 2**64 - 1
#: The 128 bytes below the stack pointer belong to the running function.
_RED_ZONE = 128

# <linux/filter.h>, <linux/seccomp.h>. A jump counts the instructions that it skips.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _FIRST_ARGUMENT, _THIRD_ARGUMENT = 0, 16, 32
_TRACE, _ALLOW, _MODE_FILTER = 0x7FF00000, 0x7FFF0000, 2


def install_filter(*, emulated: bool) -> None:
    """Make this process and its descendants stop for their tracer at those calls."""
    opening = [
        (_IF_EQUAL, 7, 0, _OPEN),
        (_IF_EQUAL, 0, 2, _OPENAT),
        (_LOAD, 0, 0, _THIRD_ARGUMENT),
        (_IF_ANY_BIT, 5, 4, os.O_DIRECTORY | os.O_PATH),
    ]
    program = [
        (_LOAD, 0, 0, _NUMBER),
        *(opening if emulated else []),
        (_IF_EQUAL, 0, 4, _WRITE),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 1, 0, TIER_DESCRIPTOR),
        (_IF_EQUAL, 0, 1, _LOG_DESCRIPTOR),
        (_RETURN, 0, 0, _TRACE),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    ptrace.prctl(ptrace.SET_NO_NEW_PRIVS, 1)
    ptrace.prctl(ptrace.SET_SECCOMP, _MODE_FILTER, ctypes.addressof(header))


class Call:
    """A call that the filter has stopped."""

    def __init__(self, thread: ptrace.Thread) -> None:
        self._thread = thread
        self._registers = thread.registers()
        number = self._registers.orig_rax
        descriptor = ctypes.c_int(self._registers.rdi).value if number == _WRITE else None
        self.writes_log = descriptor == _LOG_DESCRIPTOR
        self.tells_tier = descriptor == TIER_DESCRIPTOR
        self.opens = number in (_OPEN, _OPENAT)
        self._name_register = "rdi" if self._registers.orig_rax == _OPEN else "rsi"

    def take_text(self) -> bytes:
        text = self._thread.read(self._registers.rsi, self._registers.rdx)
        self._answer(self._registers.rdx)
        return text

    def file_name(self) -> bytes:
        """What is being opened, cut short where it is longer than any name of interest."""
        address = getattr(self._registers, self._name_register)
        name = self._thread.read(address, 32).partition(b"\0")[0]
        if name == b"cpuinfo":  # lscpu opens it relative to /proc.
            at = ctypes.c_int(self._registers.rdi).value
            folder = self._thread.path(f"fd/{at}" if at >= 0 else "cwd")
            return os.path.join(os.fsencode(os.path.realpath(folder)), name)
        return name

    def open_log(self) -> None:
        self._answer(_LOG_DESCRIPTOR)

    def open_instead(self, path: str) -> None:
        name = os.fsencode(path) + b"\0"
        address = self._registers.rsp - _RED_ZONE - len(name)
        self._thread.write(address, name)
        setattr(self._registers, self._name_register, address)
        self._thread.set_registers(self._registers)

    def _answer(self, result: int) -> None:
        self._registers.orig_rax, self._registers.rax = _SKIP, result
        self._thread.set_registers(self._registers)

"""The parts of ptrace(2) and its neighbours that Python lacks, on x86-64 Linux."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

# <sys/ptrace.h>
CONT, _GETREGS, _SETREGS = 7, 12, 13
_GETEVENTMSG, _GETSIGINFO, _SEIZE, LISTEN = 0x4201, 0x4202, 0x4206, 0x4208
EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC = 1, 2, 3, 4
EVENT_EXIT, EVENT_SECCOMP, EVENT_STOP = 6, 7, 128
_EVENTS = (EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_EXIT, EVENT_SECCOMP)
_O_EXITKILL = 1 << 20
#: waitpid's __WALL: report threads too.
WAIT_ALL = 0x40000000

# <linux/prctl.h>
SET_PDEATHSIG, SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 1, 22, 36, 38

_SYS_MEMFD_CREATE, _MFD_CLOEXEC = 319, 1

_REGISTERS = """r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags
    rsp ss fs_base gs_base ds es fs gs"""

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


class Registers(ctypes.Structure):
    """user_regs_struct of <sys/user.h>."""

    _fields_ = [(name, ctypes.c_uint64) for name in _REGISTERS.split()]


def _check(result: int) -> None:
    if result == -1:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))


def prctl(option: int, first: int, second: int = 0) -> None:
    _check(_libc.prctl(option, first, second, 0, 0))


def memfd_create() -> int:
    """conda's Python is built against a glibc without this call, so `os` lacks it there."""
    descriptor: int = _libc.syscall(_SYS_MEMFD_CREATE, b"archflags", _MFD_CLOEXEC)
    _check(descriptor)
    return descriptor


class Thread:
    """A traced thread. If it has just been killed, any method may raise an OSError."""

    def __init__(self, tid: int) -> None:
        self.tid = tid

    def request(self, request: int, data: object = 0) -> None:
        _check(_libc.ptrace(request, self.tid, None, data))

    def seize(self) -> None:
        """Trace it and all its descendants. The kernel kills them if this process dies."""
        self.request(_SEIZE, _O_EXITKILL + sum(1 << event for event in _EVENTS))

    def registers(self) -> Registers:
        registers = Registers()
        self.request(_GETREGS, ctypes.byref(registers))
        return registers

    def set_registers(self, registers: Registers) -> None:
        self.request(_SETREGS, ctypes.byref(registers))

    def event_message(self) -> int:
        message = ctypes.c_ulong()
        self.request(_GETEVENTMSG, ctypes.byref(message))
        return message.value

    def signal_code(self) -> int:
        """si_code at this stop: positive where the CPU raised the signal, as opposed to kill(2)."""
        info = (ctypes.c_int * 32)()
        self.request(_GETSIGINFO, info)
        return int(info[2])

    def is_at(self, event: int) -> bool:
        """Whether it is still at this kind of stop. SIGKILL takes a thread away from one."""
        try:
            return max(self.signal_code(), 0) >> 8 == event
        except ProcessLookupError:
            return False

    def path(self, name: str) -> str:
        return f"/proc/{self.tid}/{name}"

    def file(self, name: str) -> bytes:
        return Path(self.path(name)).read_bytes()

    def status(self, field: bytes) -> bytes:
        """A one-word field of /proc/TID/status."""
        return self.file("status").partition(b"\n" + field + b":")[2].split()[0]

    def mapped_files(self) -> Iterator[tuple[int, int, int, str]]:
        """The start, the end, the file offset and the path of each mapping of a file."""
        for line in self.file("maps").splitlines():
            span, _, offset, _, _, *name = line.split(maxsplit=5)
            if name and name[0].startswith(b"/"):
                start, end = (int(edge, 16) for edge in span.split(b"-"))
                yield start, end, int(offset, 16), os.fsdecode(name[0])

    def process(self) -> int:
        return int(self.status(b"Tgid"))

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes of its memory: fewer where the mapping ends, none outside one."""
        memory = os.open(self.path("mem"), os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            return b""
        finally:
            os.close(memory)

    def read_word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def write(self, address: int, data: bytes) -> None:
        with open(self.path("mem"), "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)


def path_to(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def memory_file(content: bytes) -> str:
    """A file that other processes open by name, and that vanishes with this one however it ends."""
    descriptor = memfd_create()
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(content)
    return path_to(descriptor)

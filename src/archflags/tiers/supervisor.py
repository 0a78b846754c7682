"""A process that runs a build, and replaces each of the build's own programs as it starts.

ptrace sees static programs too, and those that are started with a clean environment.
"""

from __future__ import annotations

import glob
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from archflags.toolchain import ptrace, reexec
from archflags.toolchain.ptrace import Thread

_EXEC = bytes.fromhex("b83b000000 0f05 0f0b")  # mov $SYS_execve, %eax; syscall; ud2
_WORD = 8
# Cargo names its folders and files after a hash that covers the tier.
_HASH = re.compile(r"(?<=-)[0-9a-f]{16}\b")


def _run_instead(thread: Thread, program: bytes) -> None:
    """At an exec stop: arrange for another program to run, with the same arguments."""
    registers = thread.registers()
    # The stack holds argc, argv, NULL and envp.
    registers.rsi = registers.rsp + _WORD
    registers.rdx = registers.rsi + _WORD * (thread.read_word(registers.rsp) + 1)
    registers.rdi = registers.rsp - len(program) - 1
    thread.write(registers.rdi, program + b"\0")
    thread.write(registers.rip, _EXEC)
    thread.set_registers(registers)


def _start(command: Sequence[str]) -> int:
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        os.close(writer)
        if not os.read(reader, 1):
            os._exit(1)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(command[0], list(command))
    Thread(child).seize()
    os.write(writer, b".")
    return child


def _supervise(command: Sequence[str], started: Callable[[Thread, str], None]) -> int:
    root = _start(command)
    while True:
        tid, status = os.waitpid(-1, ptrace.WAIT_ALL)
        if not os.WIFSTOPPED(status):
            if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGILL:
                print(f"process {tid}: {signal.strsignal(signal.SIGILL)}", file=sys.stderr)
            if tid == root:
                return os.waitstatus_to_exitcode(status)
            continue
        thread, event, number = Thread(tid), status >> 16, os.WSTOPSIG(status)
        # It may have been killed meanwhile.
        with suppress(OSError):
            if event == ptrace.EVENT_EXEC:
                started(thread, os.readlink(thread.path("exe")))
        is_paused = event == ptrace.EVENT_STOP and number != signal.SIGTRAP
        with suppress(ProcessLookupError):
            thread.request(ptrace.LISTEN if is_paused else ptrace.CONT, 0 if event else number)


def main(mode: str, scratch: str, helper: str, *command: str) -> None:
    """`helper` is qemu, or the folder of the baseline's build."""

    def started(thread: Thread, program: str) -> None:
        if not program.startswith(f"{scratch}/"):
            return
        if mode == "emulate":
            reexec.restart_under(
                thread, [os.fsencode(helper), b"-cpu", b"max"], os.fsencode(program)
            )
            return
        twins = glob.glob(_HASH.sub("*", glob.escape(helper + program.removeprefix(scratch))))
        if len(twins) == 1:
            _run_instead(thread, os.fsencode(twins[0]))

    if mode != "emulate":
        # For libraries that other programs load: Python may import an extension, say.
        os.environ.update(
            LD_AUDIT=f"{scratch}/stand-in.so", ARCHFLAGS_OWN=scratch, ARCHFLAGS_STAND_IN=helper
        )
    try:
        status = _supervise(command, started)
    except PermissionError:
        sys.exit("archflags: this system forbids ptrace, so the build still dies of SIGILL")
    sys.exit(status if status >= 0 else 128 - status)

"""Putting a program that has just been loaded back under qemu.

qemu-user hands execve to the kernel, so a child would run on the real CPU. The supervisor lets the
kernel finish, which settles `#!` lines, execveat and every error just as without qemu. Before the
new program's first instruction, it makes the process call execve again, on qemu.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence

from archflags.toolchain.ptrace import Thread, path_to

_EXEC_OR_EXIT = bytes.fromhex(
    "b83b000000 0f05"  # mov $SYS_execve, %eax; syscall
    "bf7f000000 b8e7000000 0f05"  # mov $127, %edi; mov $SYS_exit_group, %eax; syscall
)
_WORD = 8
_EM_X86_64 = 62


def strings(thread: Thread, name: str) -> list[bytes]:
    """The entries of its `cmdline` or `environ`."""
    return thread.file(name).split(b"\0")[:-1]


def is_x86_64(thread: Thread) -> bool:
    with open(thread.path("exe"), "rb") as program:
        header = program.read(20)
    return header[4] == 2 and header[18] == _EM_X86_64  # ELFCLASS64, e_machine


def only_inspects(thread: Thread, program: bytes) -> bool:
    """Whether it is the 32-bit loader with nothing to run, as `ldd` calls it for any file."""
    options = strings(thread, "cmdline")[1:2]
    return program.endswith(b"/ld-linux.so.2") and options in ([], [b"--verify"], [b"--version"])


def program_path(thread: Thread) -> bytes:
    """A path by which qemu can open the program, even one that is deleted or only in memory."""
    link = os.fsencode(thread.path("exe"))
    path = os.readlink(link)
    if os.path.exists(path):
        return path
    return os.fsencode(path_to(os.open(link, os.O_RDONLY)))


def restart_under(thread: Thread, qemu: Sequence[bytes], program: bytes) -> None:
    """At an exec stop: arrange for `qemu... -0 argv[0] program argv[1:]` to run instead."""
    arguments, variables = strings(thread, "cmdline"), strings(thread, "environ")
    registers = thread.registers()
    # The stack holds argc, argv, NULL, envp, NULL. Both arrays are edited where they lie,
    # since a copy of a long one may not fit.
    second_argument = registers.rsp + 2 * _WORD
    envp = second_argument + len(arguments) * _WORD
    words, kept = list(qemu), []
    pointers = thread.read(envp, len(variables) * _WORD)
    for index, variable in enumerate(variables):
        # These are meant for the program, and would act on qemu too. -E splits at commas.
        if variable.startswith((b"LD_", b"QEMU_")) and b"," not in variable:
            words += [b"-E", variable]
        else:
            kept.append(pointers[index * _WORD : (index + 1) * _WORD])
    thread.write(envp, b"".join(kept) + bytes(_WORD))

    words += [b"-0", arguments[0], program]
    argv = address = second_argument - len(words) * _WORD
    addresses = []
    for word in words:
        address -= len(word) + 1
        addresses.append(address)
    text = b"".join(word + b"\0" for word in reversed(words))
    thread.write(address, text + struct.pack(f"{len(words)}Q", *addresses))

    thread.write(registers.rip, _EXEC_OR_EXIT)
    registers.rdi, registers.rsi, registers.rdx = addresses[0], argv, envp
    thread.set_registers(registers)

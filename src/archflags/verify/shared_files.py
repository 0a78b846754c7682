"""Files that other processes open by name, and that vanish with this one however it ends."""

from __future__ import annotations

import os

from archflags.verify.ptrace import memfd_create


def path_to(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def memory_file(content: bytes) -> str:
    descriptor = memfd_create()
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(content)
    return path_to(descriptor)

"""Files that other processes open by name, and that vanish with this one however it ends."""

from __future__ import annotations

import os


def path_to(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def memory_file(content: bytes) -> str:
    descriptor = os.memfd_create("archflags")
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(content)
    return path_to(descriptor)

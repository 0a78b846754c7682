"""Giving every run the same standard input."""

from __future__ import annotations

import os
import select
import time

from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.verify.shared_files import memory_file

_LIMIT = 64 * MIB


def shared_input(timeout: float) -> str:
    """The path of a copy of our input. A terminal, or a pipe with nothing in it yet, is empty."""
    if os.isatty(0) or not _readable(0):
        return os.devnull
    deadline = time.monotonic() + timeout
    content = bytearray()
    while len(content) <= _LIMIT and _readable(max(0, deadline - time.monotonic())):
        if not (chunk := os.read(0, MIB)):
            return memory_file(bytes(content))
        content += chunk
    raise ArchflagsError(
        f"standard input did not end within {_LIMIT // MIB} MiB and the timeout",
        "Redirect it inside the command: sh -c 'COMMAND < FILE'.",
    )


def _readable(within: float) -> bool:
    return bool(select.select([0], [], [], within)[0])

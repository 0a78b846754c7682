"""Giving every run all of this process's standard input, however late it arrives."""

from __future__ import annotations

import mmap
import os
import stat
import threading
import time
from contextlib import suppress

from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.toolchain.ptrace import memfd_create, path_to

_LIMIT = 64 * MIB
_POLL_SECONDS = 0.01


class SharedInput:
    """A copy of the input. The main process makes it, and each run's process reads it."""

    def __init__(self) -> None:
        self._copy = memfd_create()
        #: One byte, which forked processes share.
        self._has_ended = mmap.mmap(-1, 1)
        #: How much of it this process's run has been given.
        self._given = 0
        self._is_file = stat.S_ISREG(os.fstat(0).st_mode)
        if self._is_file:
            self._given = self._record()
            self.check()
        else:
            # Runs start at once, since a pipe that nobody writes to may stay open for ever.
            threading.Thread(target=self._record, daemon=True).start()

    def _record(self) -> int:
        size = 0
        with suppress(OSError):  # A folder, say, cannot be read.
            while size <= _LIMIT and (chunk := os.read(0, MIB)):
                size += os.write(self._copy, chunk)
        self._has_ended[0] = True
        return size

    def open(self) -> int:
        """A descriptor that reads it from its start."""
        if self._is_file:
            return os.open(path_to(self._copy), os.O_RDONLY)
        reading, writing = os.pipe()
        threading.Thread(target=self._play, args=(writing,), daemon=True).start()
        return reading

    def _play(self, pipe: int) -> None:
        position = 0
        with suppress(BrokenPipeError), open(pipe, "wb", buffering=0) as stream:
            while True:
                has_ended = self._has_ended[0]
                if chunk := os.pread(self._copy, MIB, position):
                    self._given = position = position + stream.write(chunk)
                elif has_ended:
                    return
                else:
                    time.sleep(_POLL_SECONDS)

    def check(self) -> None:
        """An error if the run's input ended at the limit, and not at its own end."""
        if self._given > _LIMIT:
            raise ArchflagsError(
                f"standard input is over the limit of {_LIMIT // MIB} MiB",
                "Redirect it inside the command: sh -c 'COMMAND < FILE'.",
            )


def shared_input() -> SharedInput | None:
    """None for a terminal or /dev/null."""
    is_empty = os.isatty(0) or os.path.samestat(os.fstat(0), os.stat(os.devnull))
    return None if is_empty else SharedInput()

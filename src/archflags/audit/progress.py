"""Word of what a long audit is doing. A short one stays silent."""

from __future__ import annotations

import time
from collections.abc import Callable

from archflags.files import MIB

_QUIET_SECONDS = 1.0
#: With this much to read, say so at once.
_LONG_WORK = 32 * MIB


class Progress:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._last_word = show, time.monotonic()

    def say(self, message: str, bytes_ahead: int = 0) -> None:
        if bytes_ahead > _LONG_WORK or time.monotonic() - self._last_word > _QUIET_SECONDS:
            # Names come from the audited files, and must not steer the terminal.
            self._show(printable(message))
            self._last_word = time.monotonic()


def printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)

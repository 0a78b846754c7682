"""Progress and errors on standard error, for commands, build hooks and launchers alike."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from archflags.errors import ArchflagsError


def progress(message: str) -> None:
    # One write, since threads report side by side.
    sys.stderr.write(f"archflags: {message}\n")
    sys.stderr.flush()


@contextmanager
def exit_on_error() -> Iterator[None]:
    """A build backend would print a traceback, or take an exception as a reason to retry."""
    try:
        yield
    except ArchflagsError as error:
        progress(f"error: {error}")
        raise SystemExit(2) from None

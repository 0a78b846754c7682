"""Progress, errors and the verbose log, for commands, build hooks and launchers alike."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from archflags.errors import ArchflagsError

if TYPE_CHECKING:
    import logging

#: `archflags -v` sets this variable, so that launchers and hooks further down see it too.
VERBOSE = "ARCHFLAGS_VERBOSE"


def is_verbose() -> bool:
    return os.environ.get(VERBOSE, "") not in ("", "0")


@cache
def logger() -> logging.Logger:
    """The `archflags` logger. Its INFO records name each program run and each flag changed."""
    import logging

    log = logging.getLogger("archflags")
    if is_verbose():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("archflags: %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
    return log


def progress(message: str) -> None:
    # One write, since threads report side by side.
    with suppress(OSError):
        sys.stderr.write(f"archflags: {message}\n")
        sys.stderr.flush()


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Print an error and exit, where a build backend would print a traceback or try again."""
    try:
        yield
    except ArchflagsError as error:
        progress(f"error: {error}")
        raise SystemExit(error.status) from None

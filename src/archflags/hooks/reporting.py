"""Errors as a build's log should show them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from archflags.errors import ArchflagsError


@contextmanager
def errors_end_the_build() -> Iterator[None]:
    """A backend would print a traceback, or take an ordinary exception as a reason to retry."""
    try:
        yield
    except ArchflagsError as error:
        print(f"archflags: error: {error}", file=sys.stderr, flush=True)
        raise SystemExit(2) from None

"""The scratch folder in which the tiers are built."""

from __future__ import annotations

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archflags.build.cache import digest


def _create(name: str) -> Path:
    parent = Path(tempfile.gettempdir()).resolve()
    numbers = itertools.count()
    while True:
        folder = parent / f"archflags-{digest(name)[:8]}-{next(numbers)}"
        with suppress(FileExistsError):
            folder.mkdir(0o700)
            return folder


@contextmanager
def workspace_for(name: str) -> Iterator[Path]:
    """As a TemporaryDirectory, but at the same path each time: code generators record it."""
    folder = _create(name)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)

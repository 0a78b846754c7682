"""Scratch folders: making, walking and removing them."""

from __future__ import annotations

import itertools
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archflags.cache import digest


def entries_below(folder: Path) -> Iterator[Path]:
    """Files, folders and links, in order. Links are not followed."""
    if folder.is_dir() and not folder.is_symlink():
        for path in sorted(folder.iterdir()):
            yield path
            yield from entries_below(path)


def files_below(folder: Path) -> Iterator[Path]:
    """Regular files alone."""
    return (path for path in entries_below(folder) if stat.S_ISREG(path.lstat().st_mode))


def remove_tree(folder: Path) -> None:
    """Even with read-only folders in it, as Go's module cache has."""
    shutil.rmtree(folder, ignore_errors=True)
    for path in entries_below(folder):
        if path.is_dir() and not path.is_symlink():
            with suppress(OSError):
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def _new_workspace(name: str) -> Path:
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
    folder = _new_workspace(name)
    try:
        yield folder
    finally:
        remove_tree(folder)

"""Keeping a build from reusing objects that were compiled under other rules, or none.

Make, and a CMake or Meson folder that was configured earlier, judge an object by its time stamp
alone. So objects that no held build made are dated back, and nothing is deleted.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from archflags.build.cache import digest

_COMPILED = (".o", ".lo", ".so")
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def _compiled_files(project: str) -> Iterator[str]:
    for folder, children, files in os.walk(project):
        if folder != project and not _ENVIRONMENT_MARKS.isdisjoint(children + files):
            children.clear()
            continue
        children[:] = [name for name in children if name not in (".git", "site-packages")]
        yield from (os.path.join(folder, name) for name in files if name.endswith(_COMPILED))


def _finish(stamp: Path) -> None:
    with suppress(OSError):
        stamp.touch()


@cache
def outdate_strangers(project: str, launcher: str) -> None:
    """Trust what was made after the launcher last changed and before its last build here ended."""
    stamp = Path(launcher).with_name(f"built-{digest(project)}")
    changed = os.stat(launcher).st_mtime_ns
    ended = stamp.stat().st_mtime_ns if stamp.exists() else 0
    for path in _compiled_files(project):
        # Another user's file is no product of this user's build.
        with suppress(PermissionError, FileNotFoundError):
            status = os.lstat(path)
            if not os.path.islink(path) and not changed < status.st_mtime_ns <= ended:
                os.utime(path, ns=(status.st_atime_ns, 0))
    atexit.register(_finish, stamp)

"""Keeping a build from reusing objects that were compiled under other rules, or none.

Make, and a CMake or Meson folder that was configured earlier, judge an object by its time stamp
alone. So objects that no held build made are dated back, and nothing is deleted. A CMake cache
is dated forward: the next build then configures again, and so takes up the launcher.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from archflags.build.cache import digest

_CMAKE_CACHE = "CMakeCache.txt"
_PRODUCTS = (".o", ".lo", ".so", _CMAKE_CACHE)
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}

# 1981 and 1982, since zip knows no date before 1980. setuptools' copy of a prebuilt library must
# stay older than the project's own, or a new release of that library would never be copied.
_LONG_AGO_IN_BUILD, _LONG_AGO = 350_000_000, 380_000_000


def _products(project: str) -> Iterator[str]:
    for folder, children, files in os.walk(project):
        if folder != project and not _ENVIRONMENT_MARKS.isdisjoint(children + files):
            children.clear()
            continue
        children[:] = [name for name in children if name not in (".git", "site-packages")]
        yield from (os.path.join(folder, name) for name in files if name.endswith(_PRODUCTS))


def _finish(stamp: Path) -> None:
    with suppress(OSError):
        stamp.touch()


@cache
def outdate_strangers(project: str, launchers: str) -> None:
    """Trust what was made after the launcher last changed and before its last build here ended."""
    ours, *others = map(Path, launchers.splitlines())
    stamp = ours.with_name(f"built-{digest(project, others)}")
    changed = ours.stat().st_mtime_ns
    ended = stamp.stat().st_mtime_ns if stamp.exists() else 0
    for path in _products(project):
        # What the build cannot write, it did not make.
        with suppress(OSError):
            status = os.lstat(path)
            if not os.path.islink(path) and not changed < status.st_mtime_ns <= ended:
                copy = path.startswith(os.path.join(project, "build", ""))
                times = status.st_atime, _LONG_AGO_IN_BUILD if copy else _LONG_AGO
                os.utime(path, None if path.endswith(_CMAKE_CACHE) else times)
    atexit.register(_finish, stamp)

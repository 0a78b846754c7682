"""Keeping a build from reusing objects that were compiled under other rules, or none.

setuptools and scikit-build-core can be told to rebuild. Make, and a CMake or Meson folder that was
configured earlier, judge an object by its time stamp alone, so the user has to clean.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from archflags.cache import digest
from archflags.errors import ArchflagsError
from archflags.text import shortened_list
from archflags.tiers.leftovers import SOURCE, is_stale_file, stem_of

_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_MODULE_MARKS = ("_archflags", ".skbuild-info.json")
_EXTENSIONS = (".abi3.so", "-linux-gnu.so", "-linux-musl.so")


def _files(project: str) -> Iterator[Path]:
    for folder, children, files in os.walk(project):
        if folder != project and not _ENVIRONMENT_MARKS.isdisjoint(children + files):
            children.clear()
            continue
        children[:] = [name for name in children if name not in (".git", "site-packages")]
        yield from (Path(folder, name) for name in files)


def _finish(stamp: Path) -> None:
    with suppress(OSError):
        stamp.touch()


def _is_rebuilt_anyway(path: Path) -> bool:
    """Whether it is setuptools' own, or lies in a CMake folder that gets the module."""
    marks = (above / name for above in path.parents for name in _MODULE_MARKS)
    in_setuptools_folder = any(part.startswith(("temp.", "lib.")) for part in path.parts[:-1])
    return in_setuptools_folder or path.name.endswith(_EXTENSIONS) or any(map(Path.exists, marks))


@cache
def must_rebuild(project: str, launchers: str) -> bool:
    """Whether the project holds compiled files that no build under these rules made.

    It is an error if the backend would reuse one of them regardless.
    """
    ours, *others = map(Path, launchers.splitlines())
    stamp = ours.with_name(f"built-{digest(project, others)}")
    changed, ended = ours.stat().st_mtime_ns, stamp.stat().st_mtime_ns if stamp.exists() else 0
    files = list(_files(project))
    stems = {stem_of(path.name) for path in files if SOURCE.fullmatch(path.name)}
    compiled = [path for path in files if path.suffix in (".o", ".lo", ".so") and path.exists()]
    old = [path for path in compiled if not changed < path.stat().st_mtime_ns <= ended]
    if stuck := [
        path for path in old if not _is_rebuilt_anyway(path) and is_stale_file(path, stems)
    ]:
        names = shortened_list(os.path.relpath(path, project) for path in stuck)
        raise ArchflagsError(
            f"the build could reuse what was compiled without these rules: {names}",
            "Delete those files or their build folder, or run `make clean`, and build again.",
        )
    atexit.register(_finish, stamp)
    return bool(old)

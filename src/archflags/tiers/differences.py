"""Refusing builds that differ in more than their machine code."""

from __future__ import annotations

import filecmp
import gzip
import os
import re
import zlib
from collections.abc import Container, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import zip_longest
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.text import shortened_list
from archflags.tiers.builder import FOLDER_MARK, Build

# Nothing that runs reads these, or Python makes them again, so the baseline's will do.
_HARMLESS = (
    *("*.a", "*.o", "*.la", "*.rlib", "*.d", "*.debug", "*.dwo", "*.dwp", "*.pc", "*.cmake"),
    *("*.c", "*.cpp", "*.pyi", "*__pycache__/*", "*.dist-info/sboms/*", "*.crates2.json"),
)

# The names of scratch folders, and the time of day.
_PASSING = re.compile(
    rb"(?<=%b/tmp/)[\w.-]+|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?" % FOLDER_MARK
)


def _content(path: Path) -> bytes:
    if path.is_symlink():
        return b"link to " + os.fsencode(os.readlink(path))
    if not path.is_file():
        return b"folder"
    if path.suffix == ".gz":
        # Its header has the time of day.
        with suppress(OSError, EOFError, zlib.error):
            return gzip.decompress(path.read_bytes())
    return path.read_bytes()


def _lasting_lines(name: str, build: Build) -> list[bytes]:
    return _PASSING.sub(b"", build.without_paths(_content(build.files[name]))).split(b"\n")


def _first_difference(name: str, build: Build, baseline: Build) -> int | None:
    paths = build.files[name], baseline.files[name]
    if not any(map(Path.is_symlink, paths)) and filecmp.cmp(*paths, shallow=False):
        return None
    pairs = zip_longest(_lasting_lines(name, build), _lasting_lines(name, baseline))
    return next((line for line, (one, other) in enumerate(pairs, 1) if one != other), None)


def check_differences(
    builds: Sequence[Build], binaries: Container[str], from_baseline: Sequence[str]
) -> None:
    """All but the `binaries` must be as in the last build, or match a pattern that excuses it."""
    *others, baseline = builds
    excused = (*_HARMLESS, *from_baseline)
    found: dict[str, str] = {}
    for build in reversed(others):
        for name in sorted(build.files.keys() | baseline.files.keys()):
            if name in found or any(fnmatchcase(name, pattern) for pattern in excused):
                continue
            if name not in baseline.files:
                found[name] = f"only in {build.target.name}"
            elif name not in build.files:
                found[name] = f"missing from {build.target.name}"
            elif name not in binaries and (line := _first_difference(name, build, baseline)):
                found[name] = f"line {line} differs in {build.target.name}"
    if found:
        raise ArchflagsError(
            "the tiers differ in files that no selector can pick: "
            + shortened_list((f"{name} ({how})" for name, how in found.items()), 20),
            "Make them the same in every build. Or, where the baseline's file suits every tier, "
            "name it with --from-baseline.",
        )

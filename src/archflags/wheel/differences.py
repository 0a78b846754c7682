"""Refusing builds that differ in more than their machine code."""

from __future__ import annotations

import filecmp
import os
import re
from collections.abc import Container, Sequence
from fnmatch import fnmatchcase

from archflags.errors import ArchflagsError
from archflags.text import some
from archflags.wheel.model import Build

# No import reads these, or Python makes them again, so the baseline's will do.
_HARMLESS = (
    *("*.a", "*.o", "*.debug", "*.dwo", "*.dwp", "*.pc", "*.cmake"),
    *("*.c", "*.cpp", "*.pyi", "*__pycache__/*", "*.dist-info/sboms/*"),
)

# The names of scratch folders, and the time of day.
_PASSING = rb"(/tmp/[\w.-]+)?|\.mesonpy-\w{8}|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?"


def _lasting_content(name: str, build: Build) -> bytes:
    passing = re.escape(os.fsencode(build.folder)) + _PASSING
    return re.sub(passing, b"", build.files[name].read_bytes())


def _differs(name: str, build: Build, baseline: Build) -> bool:
    if filecmp.cmp(build.files[name], baseline.files[name], shallow=False):
        return False
    return _lasting_content(name, build) != _lasting_content(name, baseline)


def check_differences(
    builds: Sequence[Build], binaries: Container[str], from_baseline: Sequence[str]
) -> None:
    """All but the `binaries` must be as in the last build, or match a pattern that excuses it."""
    *others, baseline = builds
    excused = (*_HARMLESS, *from_baseline)
    found: dict[str, str] = {}
    for build in reversed(others):
        if build.wheel_name != baseline.wheel_name:
            raise ArchflagsError(
                f"the tiers' wheels differ in name: {baseline.wheel_name}, {build.wheel_name}",
                "Make the version the same in every build, without the time of day or the flags.",
            )
        for name in sorted(build.files.keys() | baseline.files.keys()):
            if name in found or any(fnmatchcase(name, pattern) for pattern in excused):
                continue
            if name not in baseline.files:
                found[name] = f"only in {build.target.name}"
            elif name not in build.files:
                found[name] = f"missing from {build.target.name}"
            elif name not in binaries and _differs(name, build, baseline):
                found[name] = f"differs in {build.target.name}"
    if found:
        raise ArchflagsError(
            "the tiers differ in files that no loader can pick: "
            + some((f"{name} ({how})" for name, how in found.items()), 20),
            "Make them the same in every build. Or, where the baseline's file suits every tier, "
            "name it with --from-baseline.",
        )

"""The compiler families, and what their versions can be told.

GCC's and Clang's first version with each flag is in the feature table.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table
from archflags.text import Version, parse_version, show_version

_ROWS = read_table(__file__, "data/compilers.txt")

#: Each family's title, by its name in fleet.yaml.
FAMILIES = {family: title for family, title, *_ in _ROWS if family != "-"}
#: For each family: its name, the macro that marks it, and those that hold its version.
MACROS = [[family, macro, *parts.split()] for family, _, _, macro, parts in _ROWS if macro != "-"]

#: Compilers' names, without a target before them or a version after.
PROGRAMS = (
    *("cc", "c++", "c89", "c99", "gcc", "g++", "clang", "clang++", "f77", "f95", "gfortran"),
    *("flang", "icx", "icpx", "ifx", "icc", "icpc", "ifort", "nvc", "nvc++", "nvfortran", "nvcc"),
    *("mpicc", "mpicxx", "mpic++", "mpif77", "mpif90", "mpifort", "mpiicx", "mpiicpx", "mpiifx"),
    *("rustc", "zig"),
)

#: The first version that takes `-march=x86-64 -mtune=generic`, and the first with level names.
GENERIC_SINCE = {"gcc": (4, 2), "clang": (3, 0)}
LEVEL_NAMES_SINCE = {"gcc": (11,), "clang": (12,)}

#: For Clang's relatives, oldest first: a version, and the newest LLVM that it holds in full.
#: icx is cut from LLVM's trunk, so it counts as the release before the one that it reports.
LLVM_INSIDE: dict[str, tuple[tuple[Version, int], ...]] = {
    "apple-clang": (
        ((10,), 6),
        ((10, 0, 1), 7),
        ((11, 0, 3), 9),
        ((12, 0, 5), 11),
        ((13,), 12),
        ((14,), 14),
        ((15,), 16),
        ((16,), 17),
        ((17,), 19),
    ),
    "icx": (
        ((2021, 1), 11),
        ((2021, 2), 12),
        ((2022, 2), 14),
        ((2023, 2), 16),
        ((2024, 1), 17),
        ((2024, 2), 18),
        ((2025, 1), 19),
    ),
}


class Compiler(NamedTuple):
    family: str
    version: Version

    def __str__(self) -> str:
        return f"{FAMILIES[self.family]} {show_version(self.version)}"


def family_named(name: str) -> str:
    folded = re.sub(r"[ _]", "-", name.strip().lower())
    for family, _, others, *_ in _ROWS:
        if family in FAMILIES and folded in (family, *others.split()):
            return family
    raise ArchflagsError(
        f"unknown compiler {name!r}",
        f"{did_you_mean(name, FAMILIES)}The known ones are {', '.join(FAMILIES)}.",
    )


def version_named(text: str) -> Version:
    """A version that a user typed: an error unless it is numbers and dots."""
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}", text.strip()):
        raise ArchflagsError(f"{text!r} is not a version", "Write numbers and dots, as in 10.2.")
    return parse_version(text)

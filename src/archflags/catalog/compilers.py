"""The compiler families, and what their versions can be told.

GCC's and Clang's first version with each flag is in the feature table.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.errors import ArchflagsError, did_you_mean

Version = tuple[int, ...]

#: Each family's title, by its name in fleet.yaml.
FAMILIES = {
    "gcc": "GCC",
    "clang": "Clang",
    "apple-clang": "Apple Clang",
    "icx": "icx",
    "nvhpc": "NVHPC",
    "msvc": "MSVC",
}

# Program names and CMake's compiler ids.
_OTHER_NAMES = {
    "gcc": ("g++", "gfortran", "gnu"),
    "clang": ("clang++", "llvm"),
    "apple-clang": ("appleclang",),
    "icx": ("icpx", "ifx", "oneapi", "intelllvm"),
    "nvhpc": ("nvc", "nvc++", "nvfortran"),
    "msvc": ("cl",),
}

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
    for family, others in _OTHER_NAMES.items():
        if folded == family or folded in others:
            return family
    raise ArchflagsError(
        f"unknown compiler {name!r}",
        f"{did_you_mean(name, FAMILIES)}The known ones are {', '.join(FAMILIES)}.",
    )


def parse_version(text: str) -> Version:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}", text.strip()):
        raise ArchflagsError(f"{text!r} is not a version", "Write numbers and dots, as in 10.2.")
    return tuple(map(int, text.split(".")))


def show_version(version: Version) -> str:
    return ".".join(map(str, version))

"""The four psABI levels, and targets: a level plus extra features.

https://gitlab.com/x86-psABIs/x86-64-ABI, "Micro-Architecture Levels".
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.isa.features import (
    ALWAYS,
    FEATURES,
    Features,
    closure,
    feature_named,
    in_table_order,
)

_V2 = ALWAYS | {"cx16", "sahf", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

V1, V2, V3, V4 = "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"

#: Lowest first. The names sort in the same order, so levels compare as strings.
LEVELS: dict[str, Features] = {V1: ALWAYS, V2: _V2, V3: _V3, V4: _V4}


@cache
def level_of(features: Features) -> str:
    """The highest level that these features cover."""
    return max((level for level, needed in LEVELS.items() if needed <= features), default=V1)


def next_level(level: str) -> str | None:
    return min((higher for higher in LEVELS if higher > level), default=None)


def find_level(spelling: str) -> str | None:
    """The level that is spelt this way; `x86-64-v1` and Spack's `x86_64_v3` count."""
    name = spelling.strip().lower().replace("_", "-").removesuffix("-v1")
    return name if name in LEVELS else None


class Target(NamedTuple):
    """What code is compiled for: a level, and the features added to it."""

    level: str
    extras: Features = frozenset()

    @classmethod
    def covering(cls, features: Features) -> Target:
        """The target that has exactly these features and what they imply."""
        complete = closure(features | ALWAYS)
        level = level_of(complete)
        return cls(level, complete - LEVELS[level])

    @classmethod
    def parse(cls, text: str) -> Target:
        """Read a name such as `x86-64-v4+avx512vnni`."""
        first, *extras = text.split("+")
        level = find_level(first)
        if level is None:
            raise ArchflagsError(
                f"{text!r} does not start with a level",
                f"Write one of {', '.join(LEVELS)}, then any features: {V4}+avx512vnni.",
            )
        return cls.covering(LEVELS[level].union(map(feature_named, extras)))

    @property
    def features(self) -> Features:
        return LEVELS[self.level] | self.extras

    @property
    def name(self) -> str:
        """The level, then each extra that no other implies. `parse` reads it back."""
        implied = closure(need for name in self.extras for need in FEATURES[name].implies)
        return "+".join([self.level, *in_table_order(self.extras - implied)])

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


class Level(str):
    """A level. It prints as its name and equals it, and is ordered by its number."""

    __slots__ = ()

    @property
    def number(self) -> int:
        """1 to 4."""
        return int(self.partition("-v")[2] or 1)

    def __lt__(self, other: str) -> bool:
        return self.number < level_named(other).number

    def __gt__(self, other: str) -> bool:
        return self.number > level_named(other).number

    def __le__(self, other: str) -> bool:
        return not self > other

    def __ge__(self, other: str) -> bool:
        return not self < other


V1, V2, V3, V4 = map(Level, ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"))

#: Lowest first.
LEVELS: dict[Level, Features] = {V1: ALWAYS, V2: _V2, V3: _V3, V4: _V4}


@cache
def level_of(features: Features) -> Level:
    """The highest level that these features cover."""
    return max((level for level, needed in LEVELS.items() if needed <= features), default=V1)


def next_level(level: Level) -> Level | None:
    return min((higher for higher in LEVELS if higher > level), default=None)


def find_level(spelling: str) -> Level | None:
    """The level that is spelt this way; `x86-64-v1` and Spack's `x86_64_v3` count."""
    name = Level(spelling.strip().lower().replace("_", "-").removesuffix("-v1"))
    return name if name in LEVELS else None


@cache
def level_named(spelling: str) -> Level:
    """As `find_level`, but an error if there is no such level."""
    level = find_level(spelling)
    if level is None:
        raise ArchflagsError(
            f"{spelling!r} is not a level",
            f"Write one of {', '.join(LEVELS)}, then any features: {V4}+avx512vnni.",
        )
    return level


class Target(NamedTuple):
    """What code is compiled for: a level, and the features added to it."""

    level: Level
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
        return cls.covering(LEVELS[level_named(first)].union(map(feature_named, extras)))

    @property
    def features(self) -> Features:
        return LEVELS[self.level] | self.extras

    @property
    def name(self) -> str:
        """The level, then each extra that no other implies. `parse` reads it back."""
        implied = closure(need for name in self.extras for need in FEATURES[name].implies)
        return "+".join([self.level, *in_table_order(self.extras - implied)])

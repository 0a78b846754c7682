"""What the launcher must know about -m flags: the missing feature, if any, that each enables."""

from __future__ import annotations

from archflags.catalog.microarchs import march_features, microarch
from archflags.catalog.models import OFTEN_HIDDEN
from archflags.isa.features import FEATURES, Features, closure, in_table_order
from archflags.isa.levels import LEVELS, V4

# Flags that enable features under another name.
_ALIASES = {
    "-msse4": ["sse4.2"],
    "-mcrc32": ["sse4.2"],
    "-mabm": ["lzcnt", "popcnt"],
    "-mmwait": ["sse3"],
    "-msse2avx": ["avx"],
    "-msse5": ["avx"],
    "-momit-leaf-frame-pointer": [],
    "-mstackrealign": [],
}

# What people know a generation by.
_TELLING = ("avx512f", "avx2", "avx", "sse4.2")


def most_telling_first(features: Features) -> list[str]:
    known = in_table_order(features.intersection(FEATURES))
    order = [*_TELLING, *(name for name in known if name in LEVELS[V4]), *known, *sorted(features)]
    return [name for name in dict.fromkeys(order) if name in features]


def _march_needs() -> dict[str, Features]:
    """What real parts lack or hide (SGX, HLE, PKU) is left out: no compiler emits it unasked."""
    return {
        f"-march={name}": microarch(name).features - OFTEN_HIDDEN | features.difference(FEATURES)
        for name, features in march_features().items()
    }


def verdicts(allowed: Features) -> dict[str, str]:
    """For each known flag, a feature outside `allowed` that it enables, or ''."""
    needs = {flag: closure(names) for flag, names in _ALIASES.items()} | _march_needs()
    own = {row.flag: "" if name in allowed else name for name, row in FEATURES.items()}
    ranks = {
        name: rank
        for rank, name in enumerate(most_telling_first(frozenset().union(*needs.values())))
    }
    return own | {
        flag: min(needed - allowed, key=ranks.__getitem__, default="")
        for flag, needed in needs.items()
    }

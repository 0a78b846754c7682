"""The C that reads CPUID and picks a tier, for the header, the guard, objects and wheels alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.isa.features import ALWAYS, FEATURES, closure
from archflags.isa.levels import LEVELS, Target
from archflags.templating import fill

#: With this in its environment, a program writes its choice of tier to a descriptor that no
#: process can have open, where a tracer sees it.
TELL_VERIFY, TIER_DESCRIPTOR = {"ARCHFLAGS_SHOW_TIER": "verify"}, 0x7FFFFFF1

_WORDS = ("eax", "ebx", "ecx", "edx")


def _row(name: str, targets: Sequence[Target]) -> str:
    leaf, subleaf, register, bit = FEATURES[name].cpuid
    xcr0 = reduce(or_, (FEATURES[implied].xcr0 for implied in closure([name])))
    # Each level holds those below it, so the ones that lack a feature come first.
    level = 1 + sum(name not in features for features in LEVELS.values())
    if name in targets[-1].features:
        level = 0
    tiers = sum(1 << index for index, target in enumerate(targets) if name in target.features)
    cells = f"{leaf:#x}, {subleaf}, {_WORDS.index(register)}, {bit}, {xcr0:#x}, {level}, {tiers:#x}"
    return f'    {{"{name}", {cells}}},'


def feature_rows(targets: Sequence[Target]) -> str:
    """The rows of cpu.h's feature table for these tiers: best first, and the baseline last."""
    # SSE2 keeps the table from being empty.
    names = frozenset().union(*(target.features for target in targets)) - ALWAYS | {"sse2"}
    ordered = sorted(names, key=lambda name: FEATURES[name].cpuid)
    return "\n".join(_row(name, targets) for name in ordered)


def detection_code(targets: Sequence[Target]) -> str:
    """C that finds out which of these tiers' features the CPU has."""
    return fill("c/cpu.h", count=str(len(targets)), features=feature_rows(targets))


def cpu_code(targets: Sequence[Target]) -> str:
    """The same, and `archflags_best_tier`."""
    choice = fill(
        "c/tier.h",
        names="\n".join(f'    "{target.name}",' for target in targets),
        width=str(max(len(target.name) for target in targets) + 1),
        descriptor=hex(TIER_DESCRIPTOR),
    )
    return f"{detection_code(targets)}\n{choice}"


class Choice(NamedTuple):
    """What one call of `archflags_best_tier` found."""

    ran: Target
    #: All of the build's tiers, best first; and those that no cap had ruled out.
    tiers: tuple[Target, ...]
    candidates: tuple[Target, ...]


def read_choice(told: bytes) -> Choice | None:
    """What tier.h writes to TIER_DESCRIPTOR. None if it is not that, or has unknown features."""
    try:
        tiers = [(line[0], Target.parse(line[1:])) for line in told.decode("ascii").split()]
    except (ArchflagsError, ValueError):
        return None
    ran = [target for mark, target in tiers if mark == "*"]
    candidates = tuple(target for mark, target in tiers if mark != "-")
    return Choice(ran[0], tuple(target for _, target in tiers), candidates) if ran else None


def tier_labels(targets: Sequence[Target]) -> list[str]:
    """A short C identifier for each tier: `x86_64_v3`, `x86_64_v4_plus`, `x86_64_v4_plus2`."""
    labels: list[str] = []
    for index, target in enumerate(targets):
        label = target.level.replace("-", "_")
        own = [
            later
            for later in targets[index:-1]
            if later.level == target.level and later.extras - targets[-1].features
        ]
        if target in own:
            label += f"_plus{len(own) if len(own) > 1 else ''}"
        labels.append(label)
    return labels


def c_comment(text: str) -> str:
    """Text that cannot end a C comment, or start one."""
    return re.sub(r"[*\\?\x00-\x1f]", "_", text)

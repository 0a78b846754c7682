"""Choosing the targets that dispatched code is built for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from archflags.fleet.model import Fleet, Host
from archflags.isa.features import Features
from archflags.isa.levels import LEVELS, V3, V4, Level, Target, level_of
from archflags.plan.model import Tier

MOST_EXTRA_TIERS = 2

# Compilers use these for plain loops, so each is a reason to build one more tier.
_LEADING = {
    V3: frozenset({"avxvnni", "avxvnniint8"}),
    V4: frozenset({"avx512vnni", "avx512vpopcntdq", "avx512vbmi"}),
}
# These help narrower code, mostly intrinsics behind #ifdef, and come along with the leading ones.
_CRYPTO = frozenset({"gfni", "vaes", "vpclmulqdq"})
_FOLLOWING = {
    V3: _CRYPTO | {"avxifma", "avxvnniint16"},
    V4: _CRYPTO | {"avx512vbmi2", "avx512bitalg", "avx512ifma", "avx512bf16", "avx512fp16"},
}
_LEADING_WEIGHT = 8

# Keeps the search small for a fleet with thousands of feature sets.
_MOST_PROFILES = 10


def _worth(target: Target) -> int:
    leading = target.features & _LEADING.get(target.level, frozenset())
    following = target.features & _FOLLOWING.get(target.level, frozenset())
    return _LEADING_WEIGHT * len(leading) + len(following)


def best_first(targets: Iterable[Target]) -> list[Target]:
    def rank(target: Target) -> tuple[Level, int, int, str]:
        return target.level, _worth(target), len(target.extras), target.name

    return sorted(set(targets), key=rank, reverse=True)


def _paying_part(features: Features, baseline: Target) -> Target | None:
    """Add VNNI, VBMI and the like to a host's level, if it has one that compilers use in loops."""
    level = level_of(features)
    if level not in _LEADING or not features & _LEADING[level] - baseline.features:
        return None
    extras = features & (_LEADING[level] | _FOLLOWING[level])
    return Target.covering(LEVELS[level] | extras | baseline.features)


def _extra_tiers(hosts: Iterable[Host], baseline: Target) -> tuple[Target, ...]:
    """The tiers with extras that give the most to the most machines."""
    by_features: Counter[Features] = Counter()
    for host in hosts:
        by_features[host.usual] += host.count
    machines: Counter[Target] = Counter()
    for features, count in by_features.items():
        if profile := _paying_part(features, baseline):
            machines[profile] += count
    profiles = sorted(best_first(machines), key=lambda profile: -machines[profile])
    del profiles[_MOST_PROFILES:]
    shared = (_paying_part(a.features & b.features, baseline) for a, b in combinations(profiles, 2))
    gains = {
        candidate: [
            machines[profile] * _worth(candidate)
            if candidate.level == profile.level and candidate.extras <= profile.extras
            else 0
            for profile in profiles
        ]
        for candidate in best_first([*profiles, *filter(None, shared)])
    }

    def gain(choice: tuple[Target, ...]) -> int:
        return sum(map(max, zip(*(gains[target] for target in choice), strict=True)))

    # Of equal choices, max keeps the first, which has the fewest tiers.
    sizes = range(MOST_EXTRA_TIERS + 1)
    return max((choice for size in sizes for choice in combinations(gains, size)), key=gain)


def choose_tiers(fleet: Fleet, baseline: Target) -> tuple[Tier, ...]:
    wanted = fleet.tiers
    if wanted is None:
        kinds = {features for host in fleet.hosts for features in (host.features, host.usual)}
        plain = map(Target, set(map(level_of, kinds)))
        wanted = (*plain, *_extra_tiers(fleet.hosts, baseline))
    targets = best_first(
        Target.covering(target.features | baseline.features) for target in (*wanted, baseline)
    )
    picks = {
        features: next(target for target in targets if target.features <= features)
        for features in {host.usual for host in fleet.hosts}
    }
    return tuple(
        Tier(target, tuple(host for host in fleet.hosts if picks[host.usual] is target))
        for target in targets
    )

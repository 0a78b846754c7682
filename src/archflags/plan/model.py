"""A plan, as plain immutable data."""

from __future__ import annotations

from typing import NamedTuple

from archflags.fleet.model import Fleet, Host
from archflags.isa.features import Features
from archflags.isa.levels import Level, Target
from archflags.plan.constraints import Constraint


class Limit(NamedTuple):
    """A host that holds the level down, and what it lacks of the next one."""

    host: Host
    missing: Features


class Tier(NamedTuple):
    """A target that dispatched code is built for, and the hosts that are expected to pick it."""

    target: Target
    hosts: tuple[Host, ...]


class Plan(NamedTuple):
    fleet: Fleet
    #: What every file is compiled for.
    baseline: Target
    #: Everything that every host has: a superset of the baseline's features.
    common: Features
    limited_by: tuple[Limit, ...]
    #: The level that the other hosts would reach; None where no host is left.
    level_without_limits: Level | None
    #: Best first. The last is always the baseline, and each holds all of the baseline.
    tiers: tuple[Tier, ...]
    #: By compiler family.
    compilers: dict[str, Constraint]
    #: The baseline's flags for GCC and Clang, in every version that the fleet names.
    flags: tuple[str, ...]

    @property
    def level(self) -> Level:
        return self.baseline.level

    @property
    def features(self) -> tuple[str, ...]:
        """Everything that every host has, sorted."""
        return tuple(sorted(self.common))

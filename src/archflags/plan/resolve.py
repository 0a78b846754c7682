"""From a fleet to its plan."""

from __future__ import annotations

from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.fleet.load import load_fleet
from archflags.fleet.model import Fleet
from archflags.isa.features import Features, in_table_order
from archflags.isa.levels import LEVELS, Level, Target, level_of, next_level
from archflags.plan.constraints import constraints, shared_flags
from archflags.plan.model import Limit, Plan
from archflags.plan.tiers import choose_tiers
from archflags.text import shortened_list


def _baseline(fleet: Fleet, common: Features) -> Target:
    if unmet := fleet.require - common:
        names = shortened_list(in_table_order(unmet))
        hosts = shortened_list(host.name for host in fleet.lacking(unmet))
        raise ArchflagsError(
            f"the fleet requires {names}, which these hosts lack: {hosts}",
            "Take it out of `require`, or give a `capture` of each host that does have it.",
            fleet.path,
            fleet.lines.get("require"),
        )
    return Target.covering(common if fleet.exact else LEVELS[level_of(common)] | fleet.require)


def _limits(fleet: Fleet, level: Level) -> tuple[tuple[Limit, ...], Level | None]:
    """The hosts that hold the level down, and the level of the others."""
    above = next_level(level)
    if above is None:
        return (), None
    lowest = fleet.lacking(LEVELS[above])
    kinds = {host.features for host in fleet.hosts}
    rest = min((level_of(kind) for kind in kinds if LEVELS[above] <= kind), default=None)
    if rest is None:
        # With every host on one level, only a hypervisor can be holding anything down.
        lowest = [host for host in lowest if host.masked]
    missing = {kind: LEVELS[above] - kind for kind in kinds}
    return tuple(Limit(host, missing[host.features]) for host in lowest), rest


def make_plan(fleet: Fleet) -> Plan:
    common = frozenset.intersection(*{host.features for host in fleet.hosts})
    baseline = _baseline(fleet, common)
    compilers = constraints(fleet, baseline)
    limited_by, level_without_limits = _limits(fleet, baseline.level)
    return Plan(
        fleet=fleet,
        baseline=baseline,
        common=common,
        limited_by=limited_by,
        level_without_limits=level_without_limits,
        tiers=choose_tiers(fleet, baseline),
        compilers=compilers,
        flags=tuple(shared_flags(fleet, baseline, compilers)),
    )


def load_plan(path: Path) -> Plan:
    return make_plan(load_fleet(path))

"""A plan as the JSON document of `archflags resolve`."""

from __future__ import annotations

from functools import cache

from archflags.isa.features import Features
from archflags.isa.levels import level_of
from archflags.plan.model import Plan
from archflags.plan.scheduling import exclusions
from archflags.text import show_version


@cache
def _listed(features: Features) -> list[str]:
    return sorted(features)


def plan_document(plan: Plan) -> dict[str, object]:
    return {
        "schema": 1,
        "level": plan.level,
        "features": plan.features,
        "baseline": {"name": plan.baseline.name, "features": _listed(plan.baseline.features)},
        "flags": plan.flags,
        "compilers": {
            family: {
                "requires": constraint.requires,
                "oldest": show_version(constraint.oldest),
                "level_name_since": constraint.name_since and show_version(constraint.name_since),
                "flags": constraint.step.flags,
            }
            for family, constraint in plan.compilers.items()
        },
        "limited_by": [
            {"host": host.name, "missing": _listed(missing), "masked": host.masked}
            for host, missing in plan.limited_by
        ],
        "level_without_limits": plan.level_without_limits,
        "limiting_nodes": {tool: found.argument for tool, found in exclusions(plan).items()},
        "set_aside": plan.fleet.set_aside_document(),
        "hosts": [
            {
                "name": host.name,
                "level": level_of(host.features),
                "features": _listed(host.features),
                "count": host.count,
                "cpu": host.described,
                "os": host.os,
                "notes": host.notes,
            }
            for host in plan.fleet.hosts
        ],
        "tiers": [
            {
                "name": target.name,
                "level": target.level,
                "features": _listed(target.features),
                "hosts": [host.name for host in hosts],
            }
            for target, hosts in plan.tiers
        ],
    }

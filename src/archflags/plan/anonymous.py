"""A plan as a fleet file that needs no other file and tells nothing of the hosts but their CPUs."""

from __future__ import annotations

import os

import yaml

from archflags.fleet.model import machines
from archflags.isa.features import in_table_order
from archflags.plan.model import Plan
from archflags.text import grouped

_HEADING = "# Written by archflags from the project's fleet: one host for each kind of CPU.\n"


def anonymous_fleet_text(plan: Plan) -> str:
    """A fleet file with the same baseline, common features, tiers and settings.

    `dispatch.tuning` stays a path, so the text belongs in the folder of the plan's fleet file.
    """
    fleet = plan.fleet
    kinds = grouped(fleet.hosts, lambda host: " ".join(in_table_order(host.features)))
    # Flags cannot say what a host usually has, which steers the tiers, so those are listed.
    tiers = [tier.target.name for tier in plan.tiers if tier.target != plan.baseline]
    tuning = fleet.tuning and os.path.relpath(fleet.tuning, fleet.path.parent)
    document = {
        "hosts": [{"flags": flags, "count": machines(kinds[flags])} for flags in sorted(kinds)],
        "compilers": dict(fleet.compilers),
        "baseline": "exact" if fleet.exact else "level",
        "require": in_table_order(fleet.require),
        "build": {"keep": list(fleet.keep), "drop": list(fleet.drop)},
        "dispatch": {"tiers": tiers} | ({"tuning": tuning} if tuning else {}),
        "audit": {"ignore": list(fleet.ignore)},
    }
    return _HEADING + yaml.safe_dump(document, sort_keys=False, width=96)

"""What a fleet loses when some of its tiers are not built."""

from __future__ import annotations

from collections.abc import Collection

from archflags.fleet.model import machines
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.text import counted, shortened_list


def lost_tiers(plan: Plan, built: Collection[Target]) -> str | None:
    """The last line of a summary, or None if every tier was built.

    A tier that came out the same as another was built, and belongs in `built`.
    """
    lost = [tier for tier in plan.tiers if tier.target not in built]
    if not lost:
        return None
    losers = machines(host for tier in lost for host in tier.hosts)
    names = shortened_list(tier.target.name for tier in lost)
    return (
        f"{losers:,} of {counted(machines(plan.fleet.hosts), 'machine')} "
        f"{'loses its' if losers == 1 else 'lose their'} tier: {names} "
        f"{'was' if len(lost) == 1 else 'were'} left out"
    )

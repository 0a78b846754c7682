"""What the files for other toolchains say of the plan."""

from __future__ import annotations

from archflags.plan.flags import portable_flags
from archflags.plan.model import Plan
from archflags.text import shortened


def heading(plan: Plan) -> dict[str, str]:
    return {
        "fleet": shortened(plan.fleet.path.name, 100),
        "baseline": plan.baseline.name,
        "flags": " ".join(portable_flags(plan.baseline)),
    }

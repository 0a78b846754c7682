"""The source that `archflags_guard` adds to a target."""

from __future__ import annotations

from archflags.emit.cpuid import c_comment, cpu_code
from archflags.emit.render import fill
from archflags.plan.model import Plan


def generate(plan: Plan) -> str:
    """C, and C++ as well, that exits with a message on a CPU below the baseline."""
    return fill(
        "c/guard.c",
        fleet=c_comment(plan.fleet.path.name),
        baseline=plan.baseline.name,
        cpu=cpu_code([plan.baseline]),
    )

"""`emit dispatch`: a header for giving one function a variant for each tier."""

from __future__ import annotations

from archflags.isa.features import ALWAYS, FEATURES, in_table_order
from archflags.isa.levels import LEVELS, Target
from archflags.plan.model import Plan
from archflags.runtime.selection import c_comment, cpu_code, tier_labels
from archflags.templating import render
from archflags.text import parse_version

_NEVER = 999


def _macro(feature: str) -> str:
    return "ARCHFLAGS_WITH_" + FEATURES[feature].macro.strip("_").upper()


def _major(version: str | None) -> int:
    """The first major version whose every release knows a feature."""
    major, *minor = parse_version(version) if version else (_NEVER,)
    return major + any(minor)


def _features(target: Target, baseline: Target) -> list[str]:
    """Strings and macros that join up to the argument of a `target` attribute."""
    # Older compilers reject cx16 and sahf there, and no loop gains from them.
    level = ["sse2", *in_table_order(LEVELS[target.level] - ALWAYS - {"cx16", "sahf"})]
    extras = in_table_order(target.extras - baseline.features)
    return [f'"{",".join(level)}"', *map(_macro, extras)]


def generate(plan: Plan) -> str:
    targets = [tier.target for tier in plan.tiers]
    extras = frozenset().union(*(target.extras for target in targets)) - plan.baseline.features
    return render(
        "c/dispatch.h.j2",
        fleet=c_comment(plan.fleet.path.name),
        cpu=cpu_code(targets),
        tiers=[
            {"name": target.name, "label": label, "features": _features(target, plan.baseline)}
            for target, label in zip(targets, tier_labels(targets), strict=True)
        ],
        extras=[
            {
                "name": name,
                "macro": _macro(name),
                "gcc": _major(FEATURES[name].gcc),
                "clang": _major(FEATURES[name].clang),
            }
            for name in in_table_order(extras)
        ],
    )

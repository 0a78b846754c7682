"""The launcher's choice of flags by compiler family and version, as arms of sh's `case`."""

from __future__ import annotations

from collections.abc import Callable
from shlex import quote

from archflags.catalog.compilers import FAMILIES, Version
from archflags.isa.features import FEATURES
from archflags.isa.levels import Target
from archflags.plan.flags import Step, flag_steps, portable_flags
from archflags.plan.tier_flags import tuning_steps


def _number(version: Version) -> int:
    major, minor, patch, *_ = (*version, 0, 0)
    return major * 10000 + minor * 100 + patch


def _arms(steps_of: Callable[[str], list[Step]], assign: Callable[[list[str]], str]) -> list[str]:
    def line(step: Step) -> str:
        test = f'[ "$version" -ge {_number(step.since)} ]'
        if step.until:
            test += f' && [ "$version" -lt {_number(step.until)} ]'
        return f"      {test} && {assign(step.flags)} && return"

    steps = {family: steps_of(family) for family in FAMILIES if family != "msvc"}
    return [
        "\n".join([f"    {family})", *map(line, own)]) + " ;;"
        for family, own in steps.items()
        if own
    ]


def target_arms(target: Target) -> str:
    """These set `level` and `extras`. A compiler that does not say what it is gets GCC's flags."""
    extras = {FEATURES[name].flag for name in target.extras}

    def assign(flags: list[str]) -> str:
        level = " ".join(flag for flag in flags if flag not in extras)
        added = " ".join(flag for flag in flags if flag in extras)
        return f"level={quote(level)}" + (f" extras={quote(added)}" if added else "")

    arms = _arms(lambda family: flag_steps(target, family), assign)
    return "\n".join([*arms, f"    *) {assign(portable_flags(target))} ;;"])


def tuning_arms(tier: Target) -> str:
    """These set `tuning`."""
    arms = _arms(
        lambda family: tuning_steps(tier, family), lambda flags: f"tuning={quote(' '.join(flags))}"
    )
    return "\n".join(arms)

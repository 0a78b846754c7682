"""The part of a tier's launcher that picks its speed flags, by default or by the tuning file."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet
from archflags.isa.levels import Target
from archflags.launcher.steps import family_arms, flags_word
from archflags.plan.flags import Step
from archflags.plan.recipes import speed_steps
from archflags.plan.tuning import DRIVERS, Choice, Tuning, read_tunings
from archflags.templating import fill

#: `archflags tune` names each trial's file here, for a build that runs `archflags dispatch` itself.
TRIAL_TUNING = "ARCHFLAGS_TRIAL_TUNING"


def _tunings_for(fleet: Fleet, tier: Target) -> tuple[Tuning, ...]:
    path = Path(os.environ[TRIAL_TUNING]) if os.environ.get(TRIAL_TUNING) else fleet.tuning
    if path and not path.exists():
        raise ArchflagsError(
            f"dispatch.tuning names {path}, which does not exist",
            "Write it with `archflags tune`, or take the line out.",
            fleet.path,
            fleet.lines.get("dispatch.tuning"),
        )
    return tuple(tuning for tuning in (read_tunings(path) if path else ()) if tuning.tier == tier)


def _assign(flags: list[str]) -> str:
    levels = [flag for flag in flags if flag.startswith("-O")]
    others = flags_word(flag for flag in flags if flag not in levels)
    return f"tuning={others}" + "".join(f" optimise={level}" for level in levels[-1:])


def _flag_arms(tier: Target, number: int, choice: Choice, only: str | None) -> list[str]:
    def steps(family: str) -> list[Step]:
        return speed_steps(tier, family, choice.recipes) if only in (None, family) else []

    return [f"    {number}/{arm.lstrip()}" for arm in family_arms(steps, _assign)]


def tuned_rules(fleet: Fleet, tier: Target) -> str:
    flags, choices, stand_ins = _flag_arms(tier, 0, Choice(), None), [], []
    count = 0
    for tuning in _tunings_for(fleet, tier):
        family, numbers = tuning.compiler.family, {Choice(): 0}
        for choice in tuning.choices:
            numbers[choice] = count = count + 1
            flags += _flag_arms(tier, count, choice, (choice.use or tuning.compiler).family)
            if use := choice.use:
                described = " ".join([use.family, str(use.version[0]), *DRIVERS[use.family]])
                stand_ins.append(f"    {count}) stand_in='{described}' ;;")
        for path, choice in {**tuning.sources, "": tuning.rest}.items():
            choices.append(f"    {shlex.quote(f'{family}/{path}')}) choice={numbers[choice]} ;;")
    return fill(
        "launcher/tuned.sh",
        has_choices="yes" if count else "''",
        choices="\n".join(choices),
        stand_ins="\n".join(stand_ins),
        tuning="\n".join(flags),
    )

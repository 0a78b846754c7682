"""What templates/launcher/tier.sh needs: its values, and the files beside a tier's launcher."""

from __future__ import annotations

from archflags.isa.levels import Target
from archflags.launcher.steps import family_arms, flags_word
from archflags.launcher.tier_scripts import script_files
from archflags.plan.tier_flags import WAIVING_FLAGS, same_answer_steps


def tier_values(tier: Target) -> dict[str, str]:
    same_answers = family_arms(
        lambda family: same_answer_steps(tier, family), lambda own: f"same={flags_word(own)}"
    )
    return {
        "same_answers": "\n".join([*same_answers, "    unknown) same=-ffp-contract=off ;;"]),
        "waivers": "|".join(WAIVING_FLAGS),
    }


def tier_files(tier: Target, baseline: Target) -> dict[str, str]:
    """The text of each file beside a tier's launcher: empty if the tier has no use for it."""
    return script_files(tier, baseline)

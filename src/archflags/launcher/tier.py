"""What templates/launcher/tier.sh needs: its values, and the files beside a tier's launcher."""

from __future__ import annotations

from archflags.isa.levels import Target
from archflags.launcher.steps import family_arms, flags_word
from archflags.plan.tier_flags import WAIVING_FLAGS, same_answer_flags, tuning_steps


def tier_values(tier: Target) -> dict[str, str]:
    tuning = family_arms(
        lambda family: tuning_steps(tier, family), lambda own: f"tuning={flags_word(own)}"
    )
    return {
        "tuning": "\n".join(tuning),
        "same_answers": " ".join(same_answer_flags(tier)),
        "waivers": "|".join(WAIVING_FLAGS),
    }


def tier_files(tier: Target, baseline: Target) -> dict[str, str]:
    """The text of each file that lies beside a tier's launcher, by name."""
    return {}

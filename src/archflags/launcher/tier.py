"""What templates/launcher/tier.sh needs: its values, and the files beside a tier's launcher."""

from __future__ import annotations

from archflags.isa.levels import Target
from archflags.launcher.steps import family_arms, flags_word
from archflags.plan.libraries import libraries, vector_bytes
from archflags.plan.tier_flags import WAIVING_FLAGS, same_answer_steps
from archflags.templating import fill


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
    files = dict.fromkeys(("pinned.sh", "unfused.sh"), "")
    if vector_bytes(tier) > vector_bytes(baseline):
        files["pinned/immintrin.h"] = fill("c/pinned.h")
        files["pinned.sh"] = fill(
            "launcher/pinned.sh",
            narrowing="-mno-avx512f" if "avx" in baseline.features else "-mno-avx",
            macros=" ".join(pin for library in libraries().values() for pin in library.pins),
        )
    if "fma" in tier.features:
        is_wide = "true" if "avx512f" in tier.features else "false"
        files["unfused.sh"] = fill("launcher/unfused.sh", target=tier.name, is_wide=is_wide)
    return files

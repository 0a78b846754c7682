"""The scripts through which templates/launcher/tier.sh runs a compile, and their header."""

from __future__ import annotations

from archflags.isa.levels import Target
from archflags.plan.libraries import libraries, vector_bytes
from archflags.templating import fill


def script_files(tier: Target, baseline: Target) -> dict[str, str]:
    """The text of each, by its path beside the launcher: empty if the tier has no use for it."""
    files = dict.fromkeys(("pinned.sh", "unfused.sh"), "")
    if vector_bytes(tier) > vector_bytes(baseline):
        files["pinned/immintrin.h"] = fill("c/pinned.h")
        files["pinned.sh"] = fill(
            "launcher/pinned.sh",
            narrowing="-mno-avx512f" if "avx" in baseline.features else "-mno-avx",
            macros=" ".join(pin for library in libraries().values() for pin in library.pins),
        )
    if "fma" in tier.features:
        optional = "false" if "avx512f" in tier.features else "true"
        files["unfused.sh"] = fill(
            "launcher/unfused.sh", target=tier.name, fma_is_optional=optional
        )
    return files

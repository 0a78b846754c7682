"""The flags that give every tier the same answers. Those for speed are in recipes.txt."""

from __future__ import annotations

from archflags.isa.levels import Target
from archflags.plan.flags import Step

#: A project that passes one of these has given up the same answers on every host.
WAIVING_FLAGS = (
    "-ffast-math",
    "-Ofast",
    "-funsafe-math-optimizations",
    "-fassociative-math",
    "-fopenmp-simd",
    "-ffp-contract=fast*",
    "-ffp-contract=on",
    "-ffp-model=fast",
    "-ffp-model=aggressive",
    "-fp-model=fast*",
    "-fast",
)


def same_answer_steps(target: Target, family: str) -> list[Step]:
    """Flags under which every tier rounds as the baseline does."""
    if family == "nvhpc":
        return []
    # Without AVX512-FP16, _Float16 expressions are worked out in float.
    half = ["-mno-avx512fp16"] if "avx512fp16" in target.features else []
    if family == "icx":
        # Unasked, it reorders sums, and its maths library picks its code by CPU.
        flags = ["-fno-fast-math", "-ffp-contract=off", "-fimf-arch-consistency=true"]
        return [Step((0,), flags + half)]
    return [Step((0,), ["-ffp-contract=off", *half])]

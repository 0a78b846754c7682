"""What a dispatch tier is compiled with beside its features. The project's own flags come later."""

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

_CLANGS = ("clang", "icx")


def tuning_steps(target: Target, family: str) -> list[Step]:
    """Flags for speed, newest compiler first. A version that no step covers gets none."""
    if family != "gcc" and family not in _CLANGS:
        return []
    flags = ["-mtune=generic"]
    if "avx2" not in target.features:
        return [Step((9,), flags)]
    width = 512 if "avx512f" in target.features else 256
    if width == 512:
        flags.append("-mprefer-vector-width=512")
    if family == "icx":
        return [Step((9,), flags)]
    if family == "clang":
        # A short loop that straddles two cache lines takes a cycle more.
        return [Step((14,), [*flags, "-falign-loops=64"]), Step((9,), flags)]
    # GCC neither unrolls nor interleaves a vector loop unasked.
    flags.append("-funroll-loops")
    # Generic tuning allows one conditional move a branch, which leaves heaps and searches branchy.
    # Every AVX-512 CPU's own tuning has gathers; those of Hygon and early Zen are slow.
    flags.append("-mtune-ctrl=^one_if_conv_insn" + (",use_gather" if width == 512 else ""))
    # Generic tuning copies and clears with SSE or with `rep`, which is slow to start on AMD.
    copying = [*flags, f"-mmove-max={width}", "-mstringop-strategy=libcall"]
    # From GCC 16, -mmove-max covers stores too.
    stores = f"-mstore-max={width}"
    return [Step((16,), copying), Step((12,), [*copying, stores]), Step((9,), flags)]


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

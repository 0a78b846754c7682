"""rustc's switches for a target."""

from __future__ import annotations

from archflags.isa.features import FEATURES
from archflags.isa.levels import Target

_RUST_SPELLINGS = {"bmi": "bmi1", "cx16": "cmpxchg16b", "pclmul": "pclmulqdq", "rdrnd": "rdrand"}

#: What stable rustc 1.95 takes. It warns about any other feature, and Rust code cannot test for it.
_STABLE = """
    adx aes avx avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq avx512f avx512fp16
    avx512ifma avx512vbmi avx512vbmi2 avx512vl avx512vnni avx512vp2intersect avx512vpopcntdq
    avxifma avxneconvert avxvnni avxvnniint16 avxvnniint8 bmi1 bmi2 cmpxchg16b f16c fma gfni kl
    lzcnt movbe pclmulqdq popcnt rdrand rdseed sha sha512 sm3 sm4 sse3 sse4.1 sse4.2 sse4a ssse3
    tbm vaes vpclmulqdq widekl xsave xsavec xsaveopt xsaves
"""


def rust_flags(target: Target) -> list[str]:
    """The words for RUSTFLAGS. Put them last: of several `-Ctarget-cpu`, rustc takes the last."""
    names = (_RUST_SPELLINGS.get(name, name) for name in FEATURES if name in target.extras)
    stable = _STABLE.split()
    extras = ",".join(f"+{name}" for name in names if name in stable)
    return [f"-Ctarget-cpu={target.level}", *([f"-Ctarget-feature={extras}"] if extras else [])]

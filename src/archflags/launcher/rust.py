"""rustc's switches for a target."""

from __future__ import annotations

from archflags.isa.features import FEATURES, Features, closure, in_table_order
from archflags.isa.levels import Target
from archflags.plan.model import Plan

SPELLINGS = {"bmi": "bmi1", "cx16": "cmpxchg16b", "pclmul": "pclmulqdq", "rdrnd": "rdrand"}

#: What stable rustc 1.95 takes. It warns about any other feature, and Rust code cannot test for it.
_STABLE = """
    adx aes avx avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq avx512f avx512fp16
    avx512ifma avx512vbmi avx512vbmi2 avx512vl avx512vnni avx512vp2intersect avx512vpopcntdq
    avxifma avxneconvert avxvnni avxvnniint16 avxvnniint8 bmi1 bmi2 cmpxchg16b f16c fma gfni kl
    lzcnt movbe pclmulqdq popcnt rdrand rdseed sha sha512 sm3 sm4 sse3 sse4.1 sse4.2 sse4a ssse3
    tbm vaes vpclmulqdq widekl xsave xsavec xsaveopt xsaves
"""


def _switch(sign: str, features: Features) -> list[str]:
    names = (SPELLINGS.get(name, name) for name in in_table_order(features))
    stable = _STABLE.split()
    listed = ",".join(sign + name for name in names if name in stable)
    return [f"-Ctarget-feature={listed}"] if listed else []


def rust_flags(target: Target) -> list[str]:
    """Put these last: of several `-Ctarget-cpu`, rustc takes the last."""
    extras = (
        flag for name in in_table_order(target.extras) for flag in _switch("+", frozenset({name}))
    )
    return [f"-Ctarget-cpu={target.level}", *extras]


def rust_limits(plan: Plan) -> list[str]:
    """Words that switch off what some host lacks, even under a later `-Ctarget-cpu=native`."""
    missing = frozenset(FEATURES) - plan.common
    # Switching a feature off takes along those that need it.
    return _switch("-", frozenset(name for name in missing if not missing & _rust_needs(name)))


def _rust_needs(name: str) -> Features:
    """GCC's AVX implies XSAVE, and its SSE4.2 POPCNT; LLVM's do not."""
    return closure([name]) - {name, "xsave", "popcnt"}

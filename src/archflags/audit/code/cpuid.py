"""What each register says after CPUID, by the feature table."""

from __future__ import annotations

from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from iced_x86 import Register

from archflags.isa.features import ALWAYS, FEATURES, Features

REGISTERS = {"eax": Register.RAX, "ebx": Register.RBX, "ecx": Register.RCX, "edx": Register.RDX}
#: What libgcc and compiler-rt keep their answers in, and its bits, which compiled code relies on.
CPU_MODEL = "__cpu_model"
CPU_MODEL_BITS = """cmov mmx popcnt sse sse2 sse3 ssse3 sse4.1 sse4.2 avx avx2 sse4a fma4 xop fma
    avx512f bmi bmi2 aes pclmul avx512vl avx512bw avx512dq avx512cd avx512er avx512pf avx512vbmi
    avx512ifma avx5124vnniw avx5124fmaps avx512vpopcntdq avx512vbmi2""".split()  # noqa: SIM905

_WITH_SUBLEAVES = (7, 0xD, 0x14, 0x1E, 0x24)
_KEPT = 4096
_OSXSAVE = 1 << 27
#: By leaf and subleaf: the highest leaves, and what every x86-64 CPU has. It is Intel's, of family
#: 6 and no model, since some checks find no feature on a vendor that they don't know.
_SAME_ON_ALL: dict[tuple[int | None, int | None], dict[str, int]] = {
    (0, 0): {"eax": 0x24, "ebx": 0x756E6547, "edx": 0x49656E69, "ecx": 0x6C65746E},
    (1, 0): {"eax": 0x600, "edx": 0x88111},
    (7, 0): {"eax": 1},
    (0x80000000, 0): {"eax": 0x80000021},
    (0x80000001, 0): {"edx": 0x20100800},
}


class Reply(NamedTuple):
    """A register that holds bits from CPUID, as yet untested."""

    #: Each feature with its bit, or with None where that is no longer known.
    bits: frozenset[tuple[str, int | None]]

    def shifted(self, count: int) -> Reply:
        moved = ((name, None if bit is None else bit - count) for name, bit in self.bits)
        return Reply(frozenset((name, bit) for name, bit in moved if bit is None or bit >= 0))

    def under(self, mask: int = -1) -> Features:
        return _under(self, mask)


@lru_cache(_KEPT)
def _under(reply: Reply, mask: int) -> Features:
    return frozenset(name for name, bit in reply.bits if bit is None or mask >> bit & 1)


@lru_cache(_KEPT)
def blurred(*replies: Reply) -> Reply:
    """A register that may hold any of these, so that no bit's place is known."""
    return Reply(frozenset((name, None) for reply in replies for name, _ in reply.bits))


def replies(leaves: set[int | None]) -> dict[object, Reply]:
    """The registers in which any of these leaves tells of features. None may be any leaf.

    The vendor, the model, the caches and the topology say nothing of what the CPU can run.
    """
    bits: dict[object, set[tuple[str, int | None]]] = {}
    for feature in FEATURES.values():
        leaf, _, register, bit = feature.cpuid
        if (None in leaves or leaf in leaves) and feature.name not in ALWAYS:
            bits.setdefault(REGISTERS[register], set()).add((feature.name, bit))
    return {register: Reply(frozenset(found)) for register, found in bits.items()}


def answer(cpu: Features, leaf: int | None, subleaf: int | None) -> dict[str, int]:
    """The registers, where we can tell, after CPUID on a CPU with just these features."""
    subleaf = subleaf if leaf in _WITH_SUBLEAVES else 0
    found = dict(_SAME_ON_ALL.get((leaf, subleaf), {}))
    for feature in FEATURES.values():
        own_leaf, own_subleaf, register, bit = feature.cpuid
        if (own_leaf, own_subleaf) == (leaf, subleaf):
            found[register] = found.get(register, 0) | (feature.name in cpu) << bit
    if leaf == 1 and "xsave" in cpu:
        found["ecx"] |= _OSXSAVE
    return found


def enabled_state(cpu: Features) -> int:
    """XCR0, on a system that lets programs use all of these features."""
    return reduce(or_, (FEATURES[name].xcr0 for name in cpu), 3)


def cpu_model_features(cpu: Features) -> int:
    return sum(1 << bit for bit, name in enumerate(CPU_MODEL_BITS) if name in {*cpu, "cmov"})

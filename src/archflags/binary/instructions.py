"""What an instruction needs of the CPU. iced-x86 does the decoding."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from iced_x86 import (
    Code,
    CpuidFeature,
    Decoder,
    EncodingKind,
    Formatter,
    FormatterSyntax,
    Instruction,
    MemorySize,
    Mnemonic,
    OpKind,
)

from archflags.isa.features import ALWAYS, FEATURES, Features

#: The longest that an instruction can be.
LONGEST = 15

_BY_ICED_NUMBER = {
    getattr(CpuidFeature, iced): feature.name
    for feature in FEATURES.values()
    for iced in feature.iced
    if hasattr(CpuidFeature, iced)
}
#: A CPU without the feature runs these as `bsf` or as no-ops, and compilers count on it.
_HARMLESS = {
    Mnemonic.TZCNT,
    Mnemonic.RDSSPD,
    Mnemonic.RDSSPQ,
    Mnemonic.CLDEMOTE,
    Mnemonic.PREFETCHW,
    Mnemonic.PREFETCH,
    Mnemonic.PREFETCHWT1,
    Mnemonic.PREFETCHIT0,
    Mnemonic.PREFETCHIT1,
}


class Decoded(NamedTuple):
    #: In AT&T syntax, as objdump and gdb print it.
    text: str
    length: int
    features: Features
    #: UD0, UD1 or UD2: what `__builtin_trap` and its kin compile to.
    is_trap: bool


@cache
def features_of(code: Any) -> Features:
    """What a CPU must have, beyond plain x86-64, to run an iced-x86 `Code` as it was meant."""
    instruction = Instruction()
    instruction.code = code
    if instruction.mnemonic in _HARMLESS:
        return frozenset()
    names = {_BY_ICED_NUMBER[n] for n in instruction.cpuid_features() if n in _BY_ICED_NUMBER}
    # iced-x86 has no feature for the first, and leaves the second implied.
    if instruction.mnemonic in (Mnemonic.LAHF, Mnemonic.SAHF):
        names.add("sahf")
    if instruction.encoding == EncodingKind.EVEX and not any("avx512" in name for name in names):
        names.add("avx512f")
    return frozenset(names - ALWAYS)


def describe(instruction: Instruction) -> Decoded:
    formatter = Formatter(FormatterSyntax.GAS)
    formatter.uppercase_hex = False
    formatter.rip_relative_addresses = True
    is_trap = instruction.mnemonic in (Mnemonic.UD0, Mnemonic.UD1, Mnemonic.UD2)
    text = formatter.format(instruction)
    return Decoded(text, instruction.len, features_of(instruction.code), is_trap)


def decode_one(code: bytes, address: int = 0) -> Decoded | None:
    """The instruction that these bytes start with; None if iced-x86 does not know it."""
    instruction = Decoder(64, code, ip=address).decode()
    return None if instruction.code == Code.INVALID else describe(instruction)


def is_scalar_fma_from_memory(code: bytes) -> bool:
    instruction = Decoder(64, code).decode()
    is_scalar = instruction.memory_size in (MemorySize.FLOAT32, MemorySize.FLOAT64)
    return (
        is_scalar
        and instruction.op2_kind == OpKind.MEMORY
        and "fma" in features_of(instruction.code)
    )

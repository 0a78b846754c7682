"""What an instruction needs of the CPU. iced-x86, from the audit extra, does the decoding."""

from __future__ import annotations

from typing import NamedTuple

from iced_x86 import (
    Code,
    CpuidFeature,
    Decoder,
    EncodingKind,
    Formatter,
    FormatterSyntax,
    Instruction,
    Mnemonic,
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
_needs_by_code: dict[int, Features] = {}


class Decoded(NamedTuple):
    #: In AT&T syntax, as objdump and gdb print it.
    text: str
    length: int
    features: Features


def features_of(instruction: Instruction) -> Features:
    """What a CPU must have, beyond plain x86-64, to run the instruction as it was meant."""
    code = instruction.code
    if code not in _needs_by_code:
        names = {_BY_ICED_NUMBER.get(number, "sse") for number in instruction.cpuid_features()}
        # iced-x86 has no feature for the first, and leaves the second implied.
        if instruction.mnemonic in (Mnemonic.LAHF, Mnemonic.SAHF):
            names.add("sahf")
        if instruction.encoding == EncodingKind.EVEX and not any("avx512" in n for n in names):
            names.add("avx512f")
        harmless = instruction.mnemonic in _HARMLESS
        _needs_by_code[code] = frozenset(() if harmless else names - ALWAYS)
    return _needs_by_code[code]


def describe(instruction: Instruction) -> Decoded:
    formatter = Formatter(FormatterSyntax.GAS)
    formatter.uppercase_hex = False
    formatter.rip_relative_addresses = True
    return Decoded(formatter.format(instruction), instruction.len, features_of(instruction))


def decode_one(code: bytes, address: int = 0) -> Decoded | None:
    """The instruction that these bytes start with; None if iced-x86 does not know it."""
    instruction = Decoder(64, code, ip=address).decode()
    return None if instruction.code == Code.INVALID else describe(instruction)

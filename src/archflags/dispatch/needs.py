"""What a tier needs beyond the baseline. The builder may be unable to run it, so this reads it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from iced_x86 import Code, Decoder

from archflags.binary.instructions import features_of
from archflags.binary.objects import Section
from archflags.dispatch import refusals
from archflags.dispatch.variant import Variant, is_call
from archflags.isa.features import Features
from archflags.isa.levels import Target
from archflags.toolchain.programs import PAST_THE_SHIMS, run

# What `__builtin_cpu_supports` and glibc's <sys/platform/x86.h> read.
_CPU_QUERIES = {"__cpu_model", "__cpu_features2", "__x86_get_cpuid_feature_leaf"}


def _instructions(variant: Variant) -> dict[Section, set[int]]:
    return {
        section: {instruction.code for instruction in Decoder(64, section.data)}
        for section in variant.sections
        if section.is_code
    }


def _features(codes: set[int]) -> Features:
    return frozenset().union(*map(features_of, codes))


def check_features(
    variants: Sequence[Variant], targets: Sequence[Target], common: Features
) -> None:
    """Code that the baseline has too, or that asks the CPU itself, is the source's own dispatch."""
    allowed = common.union(*map(_features, _instructions(variants[-1]).values()))
    for variant, target in zip(variants[:-1], targets, strict=False):
        found = _instructions(variant)
        asks = any(Code.CPUID in codes for codes in found.values())
        if asks or any(symbol.name in _CPU_QUERIES for symbol in variant.symbols):
            continue
        for section, codes in found.items():
            if beyond := _features(codes) - target.features - allowed:
                function = variant.function_at((section, 0))
                name = function.name if function else section.name
                raise refusals.beyond_the_tier(name, beyond, target.name)


def _calls_out(variant: Variant) -> set[str]:
    return {
        relocation.symbol.name
        for section in variant.program()
        for relocation in section.relocations
        if relocation.symbol.is_required and is_call(section, relocation)
    }


def own_imports(variants: Sequence[Variant]) -> list[str]:
    """The functions that only tiers above the baseline call, and that the object lacks."""
    known = {symbol.name for symbol in variants[-1].symbols}
    known.update(*(variant.exports for variant in variants))
    return sorted(set().union(*map(_calls_out, variants[:-1])) - known)


def outside_the_runtime(names: Sequence[str], compiler: Sequence[str], output: Path) -> list[str]:
    """Those that neither the compiler's libraries nor the C, C++ and maths libraries define."""
    # Names that start with an underscore, and are not C++'s, belong to the implementation.
    own = [name for name in names if not re.match(r"_(?!Z)|_ZGV|_ZN?K?S[a-z]|_Z[nd][a-z]", name)]
    if not own:
        return []
    tracing = [f"-Wl,-u,{name},-y,{name}" for name in own]
    command = [*compiler, "-shared", "-o", str(output), *tracing, "-Wl,--no-as-needed", "-lm"]
    traced = run(command, env=os.environ | PAST_THE_SHIMS | {"LC_ALL": "C"})
    defined = re.findall(r"definition of (\w+)", traced.stdout + traced.stderr)
    return [name for name in own if name not in defined]

"""What cannot be dispatched safely, and the way out."""

from __future__ import annotations

from collections.abc import Iterable

from archflags.errors import ArchflagsError
from archflags.isa.features import Features, in_table_order
from archflags.text import shortened, shortened_list
from archflags.toolchain.binutils import demangled


class DifferingDataError(ArchflagsError):
    """Another compile may cure this one: see templates/c/unfolded.h."""


def readable(names: Iterable[str]) -> str:
    """Symbols as the programmer wrote them."""
    return shortened_list(demangled(sorted(names)))


def differing_data(names: Iterable[str]) -> DifferingDataError:
    return DifferingDataError(
        f"exported data differs between tiers: {readable(names)}",
        "Only one copy can have the name. Make it static, and let a function return the values "
        "that other code needs; or give it the same size and contents in every tier.",
    )


def wide_vectors(names: Iterable[str]) -> ArchflagsError:
    return ArchflagsError(
        f"a vector wider than the baseline's registers is passed by value: {readable(names)}",
        "Tiers would look for it in different places. Pass a pointer, or make the function static.",
    )


def own_dispatch(names: Iterable[str]) -> ArchflagsError:
    return ArchflagsError(
        f"already dispatched by target_clones or ifunc: {readable(names)}",
        "The loader would run every tier's resolver. Remove the attribute, "
        "or leave that source out of the dispatched ones.",
    )


def changed_signature(before: str, after: str, tier: str) -> ArchflagsError:
    return ArchflagsError(
        f"a function's parameters have other types in tier {tier}:\n"
        f"    {shortened(before, 600)}\n    {shortened(after, 600)}",
        "Pass plain pointers and lengths in place of those types, or make the function static.",
    )


def only_at_the_baseline(name: str) -> ArchflagsError:
    return ArchflagsError(
        f"a tier above the baseline does not define {readable([name])}, which any file may call",
        "Define it in every tier, or make it static.",
    )


def beyond_the_tier(function: str, features: Features, tier: str) -> ArchflagsError:
    needed = shortened_list(in_table_order(features))
    return ArchflagsError(
        f"{readable([function])} needs {needed} in tier {tier}, which does not have that",
        "Put that code under an #ifdef for the feature that it needs, such as __AVX512VBMI__.",
    )

"""What cannot be dispatched safely, and the way out."""

from __future__ import annotations

from collections.abc import Iterable

from archflags.errors import ArchflagsError
from archflags.text import shortened_list
from archflags.toolchain.binutils import demangled


class DifferingDataError(ArchflagsError):
    """Another compile may cure this one: see templates/c/unfolded.h."""


def readable(names: Iterable[str]) -> str:
    """Symbols as the programmer wrote them."""
    return shortened_list(demangled(sorted(names)))


def differing_data(names: Iterable[str]) -> DifferingDataError:
    return DifferingDataError(
        f"exported data differs between tiers: {readable(names)}",
        "Only one copy can have the name. Make it static, return it from a function, "
        "or move it to a source that is not dispatched.",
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

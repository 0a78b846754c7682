"""What cannot be dispatched safely, and the way out."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterable

from archflags.errors import ArchflagsError
from archflags.text import some


class DifferingDataError(ArchflagsError):
    """Another compile may cure this one: see templates/c/unfolded.h."""


def readable(names: Iterable[str]) -> str:
    """Symbols as the programmer wrote them."""
    ordered = sorted(names)
    if shutil.which("c++filt"):
        text = "\n".join(ordered)
        done = subprocess.run(["c++filt"], input=text, capture_output=True, text=True)
        ordered = done.stdout.splitlines()
    return some(ordered)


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

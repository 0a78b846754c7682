"""From the compiled tiers to the merged object, with the checks that it is safe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from archflags.binary.objects import Object, grouped_names, read_object
from archflags.dispatch import needs
from archflags.dispatch.boundary import Boundary
from archflags.dispatch.compiling import Compiles
from archflags.dispatch.declarations import Declarations
from archflags.dispatch.exports import Facts, decide_exports
from archflags.dispatch.merge import merge
from archflags.dispatch.refusals import DifferingDataError, readable
from archflags.dispatch.stubs import Stubs, resolver
from archflags.dispatch.variant import Variant
from archflags.runtime.selection import tier_labels
from archflags.toolchain.binutils import link_partially


class Joined(NamedTuple):
    #: None if every tier came out the same.
    merged: Object | None
    #: Functions that a higher tier calls, and that the baseline and the standard libraries lack.
    unresolved: list[str]


def _read_tier(label: str, objects: Sequence[Path], inline: set[str], strip_debug: bool) -> Variant:
    """A tier's objects as one. Their COMDAT names are added to `inline`."""
    stripped = list(objects)
    if strip_debug:
        stripped = [path.with_suffix(".bare.o") for path in objects]
        for path, bare in zip(objects, stripped, strict=True):
            link_partially([path], bare, strip_debug=True)
    parts = [read_object(path) for path in stripped]
    inline.update(*map(grouped_names, parts))
    if len(parts) == 1:
        return Variant(label, parts[0], objects[0])
    described = joined = objects[0].with_suffix(".all.o")
    link_partially(objects, described, dissolve_groups=True)
    if strip_debug:
        joined = described.with_suffix(".bare.o")
        link_partially(stripped, joined, dissolve_groups=True)
    return Variant(label, read_object(joined), described)


def _distinct(variants: Sequence[Variant]) -> tuple[list[Variant], list[int]]:
    """The lowest of each set of identical variants, and the place among them of every tier's."""
    prints = [variant.fingerprint() for variant in variants]
    stand_ins = [max(n for n, other in enumerate(prints) if other == own) for own in prints]
    kept = sorted(set(stand_ins))
    return [variants[n] for n in kept], [kept.index(n) for n in stand_ins]


def join_tiers(
    compiles: Compiles, objects: Sequence[Sequence[Path]], say: Callable[[str], None]
) -> Joined:
    """`objects` has those of each tier."""
    request, targets = compiles.request, compiles.targets
    inline: set[str] = set()
    strip_debug = bool(compiles.described) and not request.flags.wants_debugging
    tiers = compiles.in_parallel(
        partial(_read_tier, label, own, inline, strip_debug)
        for label, own in zip(tier_labels(targets), objects, strict=True)
    )
    variants, variant_of_tier = _distinct(tiers)
    if len(variants) == 1:
        return Joined(None, [])

    texts = (text for files in compiles.texts[targets[0]] for text in files.values())
    declarations = Declarations(texts if inline else [])
    boundary = Boundary(compiles, tiers, say)
    needs.check_features(tiers, targets, request.plan.common)
    imports = needs.own_imports(variants)
    facts = Facts(inline, boundary.wide_functions(), declarations, request.has_siblings)
    try:
        exports = decide_exports(variants, facts)
    except DifferingDataError:
        # Where a type is the cause, its name is the better message.
        boundary.check(inline, declarations)
        raise
    boundary.check(inline, declarations)
    if exports.withheld:
        say(f"not exported, because some tiers don't define it: {readable(exports.withheld)}")
    stubs = Stubs(resolver(request.compiler, targets), variant_of_tier)
    merged = merge(variants, exports, stubs, inline, imports, compiles.moves_unaligned)
    # A sibling may well define them, and the merged object makes the link or the load say if not.
    if request.has_siblings:
        return Joined(merged, [])
    trial = compiles.scratch_file(".so")
    return Joined(merged, needs.outside_the_runtime(imports, request.compiler, trial))

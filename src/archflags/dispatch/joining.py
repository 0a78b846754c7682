"""From the compiled tiers to the merged object."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from archflags.binary.objects import Object, grouped_names, read_object
from archflags.dispatch.compiling import Compiled
from archflags.dispatch.declarations import Declarations
from archflags.dispatch.exports import Facts, decide_exports
from archflags.dispatch.merge import merge
from archflags.dispatch.refusals import readable
from archflags.dispatch.stubs import Stubs
from archflags.dispatch.variant import Variant
from archflags.dispatch.vectors import wide_functions
from archflags.isa.levels import Target
from archflags.runtime.selection import tier_labels
from archflags.toolchain.binutils import link_partially


def _read_tier(objects: Sequence[Path], inline: set[str]) -> tuple[Path, Object]:
    """A tier's objects as one. Their COMDAT names are added to `inline`."""
    parts = [read_object(path) for path in objects]
    inline.update(*map(grouped_names, parts))
    if len(parts) == 1:
        return objects[0], parts[0]
    joined = objects[0].with_suffix(".all.o")
    link_partially(objects, joined, dissolve_groups=True)
    return joined, read_object(joined)


def _without_debugging(parsed: Object) -> Object:
    dropped = {section for section in parsed.sections if section.name.startswith(".debug")}
    return Object(
        [section for section in parsed.sections if section not in dropped],
        [symbol for symbol in parsed.symbols if symbol.section not in dropped],
    )


def _distinct(variants: Sequence[Variant]) -> tuple[list[Variant], list[int]]:
    """The lowest of each set of identical variants, and the place among them of every tier's."""
    prints = [variant.fingerprint() for variant in variants]
    stand_ins = [max(n for n, other in enumerate(prints) if other == own) for own in prints]
    kept = sorted(set(stand_ins))
    return [variants[n] for n in kept], [kept.index(n) for n in stand_ins]


def join_tiers(
    compiled: Compiled, targets: Sequence[Target], has_siblings: bool, say: Callable[[str], None]
) -> Object | None:
    """None if every tier came out the same."""
    inline: set[str] = set()
    (best_path, best), *others = (_read_tier(objects, inline) for objects in compiled.objects)
    wide = wide_functions(best_path, best, targets[0], targets[-1])
    tiers = [best, *(parsed for _, parsed in others)]
    # The best tier's may be there only for the search for vectors.
    if not any(section.name == ".debug_line" for section in tiers[-1].sections):
        tiers[0] = _without_debugging(best)
    variants, variant_of_tier = _distinct(list(map(Variant, tier_labels(targets), tiers)))
    if len(variants) == 1:
        return None
    declarations = Declarations(compiled.texts if inline else [])
    exports = decide_exports(variants, Facts(inline, wide, declarations, has_siblings))
    if exports.withheld:
        say(f"not exported, because some tiers don't define it: {readable(exports.withheld)}")
    return merge(variants, exports, Stubs(read_object(compiled.resolver), variant_of_tier), inline)

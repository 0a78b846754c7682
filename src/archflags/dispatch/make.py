"""From sources to one object that holds every tier."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from archflags.build.identify import identify
from archflags.dispatch.compiling import SUFFIXES, Compiled, Request, compile_tiers
from archflags.dispatch.declarations import Declarations
from archflags.dispatch.exports import Facts, decide_exports
from archflags.dispatch.merge import merge
from archflags.dispatch.objects import Object, grouped_names, read_object
from archflags.dispatch.refusals import DifferingDataError, readable
from archflags.dispatch.stubs import Stubs
from archflags.dispatch.tiers import buildable_tiers
from archflags.dispatch.tools import link_partially
from archflags.dispatch.variant import Variant
from archflags.dispatch.vectors import register_bytes, wide_functions
from archflags.dispatch.writer import object_bytes
from archflags.emit.cpuid import tier_labels
from archflags.emit.render import TEMPLATES
from archflags.errors import ArchflagsError
from archflags.files import replacing
from archflags.isa.levels import Target

_UNFOLDED = ("-w", "-include", str(TEMPLATES / "c" / "unfolded.h"))


@contextmanager
def _work_folder(output: Path) -> Iterator[Path]:
    """Its name never changes, for ccache's sake. Coverage notes and the like stay in it."""
    folder = output.absolute().with_name(f"{output.name}.tiers")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        for path in folder.glob("*.[od]"):
            path.unlink()
        with suppress(OSError):
            folder.rmdir()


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


def _merged(
    compiled: Compiled, targets: Sequence[Target], has_siblings: bool, say: Callable[[str], None]
) -> Object | None:
    """None if every tier came out the same."""
    inline: set[str] = set()
    paths, tiers = map(
        list, zip(*(_read_tier(objects, inline) for objects in compiled.objects), strict=True)
    )
    wide: set[str] = set()
    if register_bytes(targets[0]) > register_bytes(targets[-1]):
        wide = wide_functions(paths[0], tiers[0], targets[-1])
        if not any(section.name == ".debug_line" for section in tiers[-1].sections):
            tiers[0] = _without_debugging(tiers[0])
    variants, variant_of_tier = _distinct(list(map(Variant, tier_labels(targets), tiers)))
    if len(variants) == 1:
        return None
    exports = decide_exports(
        variants, Facts(inline, wide, Declarations(compiled.texts), has_siblings)
    )
    if exports.withheld:
        say(f"not exported, because some tiers don't define it: {readable(exports.withheld)}")
    return merge(variants, exports, Stubs(read_object(compiled.resolver), variant_of_tier), inline)


def _join_depfiles(compiled: Compiled, depfile: Path) -> None:
    """A header may be included by one tier alone. Make and Ninja add up rules for one target."""
    rules = (path.with_suffix(".d") for objects in compiled.objects for path in objects)
    with replacing(depfile) as scratch:
        scratch.write_bytes(b"".join(dict.fromkeys(p.read_bytes() for p in rules if p.exists())))


def make_object(
    request: Request, output: Path, say: Callable[[str], None], *, has_siblings: bool = False
) -> None:
    for source in request.sources:
        if not source.is_file():
            raise ArchflagsError("there is no such source file", "Check the path.", source)
        if source.suffix not in SUFFIXES and not any(
            f.startswith("-x") for f in request.flags.common
        ):
            raise ArchflagsError("it is not a C or C++ source", "Link objects afterwards.", source)
        if output.exists() and os.path.samefile(source, output):
            raise ArchflagsError("the output would replace a source", "Give -o a new name.", source)
    targets, messages = buildable_tiers(request.plan, request.compiler, request.flags.common)
    for message in messages:
        say(message)
    with replacing(output) as scratch, _work_folder(output) as folder:
        compiled = compile_tiers(request, targets, folder)
        try:
            try:
                merged = _merged(compiled, targets, has_siblings, say)
            except DifferingDataError:
                if identify(request.compiler).family == "gcc":
                    raise
                compiled = compile_tiers(request, targets, folder, _UNFOLDED)
                merged = _merged(compiled, targets, has_siblings, say)
        except ArchflagsError as error:
            raise error.at(request.sources[0]) if len(request.sources) == 1 else error from None
        parts = compiled.objects[-1]
        if merged:
            parts = [folder / "merged.o"]
            parts[0].write_bytes(object_bytes(merged))
        # This also joins the tiers' unwind tables and debug information.
        link_partially(parts, scratch)
        if request.flags.depending:
            _join_depfiles(compiled, request.flags.depfile)

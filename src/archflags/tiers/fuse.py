"""Fusing the tiers' builds into one set of files, and saying what became of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.runtime.manifest import manifest_text
from archflags.text import counted, grouped, shortened_list
from archflags.tiers.builder import Build
from archflags.tiers.differences import check_differences
from archflags.tiers.loader import build_loaders
from archflags.tiers.placement import Placement
from archflags.tiers.relink import relink


def _check_held(placement: Placement) -> None:
    unaffected = (
        len(placement.tiers) > 1 and not placement.varying and not placement.builds[-1].held
    )
    if placement.extensions and unaffected:
        raise ArchflagsError(
            f"the tiers' flags did not reach {shortened_list(sorted(placement.extensions))}",
            "It comes prebuilt, or the project calls its compiler by an absolute path. "
            "Have the build compile it with $CC, or with a name that PATH leads to.",
        )


def manifest_of(placement: Placement) -> str:
    return manifest_text(
        {
            build.target: {placement.stored(name, tier) for name in placement.names}
            - placement.names
            for tier, build in enumerate(placement.builds)
        }
    )


def fuse(
    builds: Sequence[Build],
    compiler: Sequence[str],
    scratch: Path,
    from_baseline: Sequence[str] = (),
) -> tuple[dict[str, Path], Placement]:
    """The files of the result, and what became of each binary. It edits the builds' files."""
    placement = Placement(builds)
    _check_held(placement)
    check_differences(builds, placement.names, from_baseline)
    files = dict(builds[-1].files) | build_loaders(placement, compiler, scratch)
    for name in placement.imported:
        for tier in {placement.origin(name, tier) for tier in placement.tiers}:
            relink(placement, name, tier)
            files[placement.stored(name, tier)] = builds[tier].files[name]
    for alias, library in placement.aliases.items():
        if library in placement.loaders:
            files[alias] = files[library]
    return files, placement


def _outcome(placement: Placement, name: str) -> str:
    name = placement.aliases.get(name, name)
    if name in placement.pinned:
        return "baseline only, or a process could load two builds of one library"
    if name not in placement.imported:
        return "baseline only, as no extension links to it"
    count = len({placement.origin(name, tier) for tier in placement.tiers})
    if count == 1 and len(placement.tiers) > 1:
        return "the same code in every tier, stored once"
    return f"{counted(count, 'build')} for {counted(len(placement.tiers), 'tier')}"


def summary(placement: Placement) -> Iterator[str]:
    if not placement.extensions:
        yield "the project has no extension module, so this is its ordinary wheel"
    for outcome, names in grouped(
        sorted(placement.names), lambda name: _outcome(placement, name)
    ).items():
        yield f"{shortened_list(names)}: {outcome}"

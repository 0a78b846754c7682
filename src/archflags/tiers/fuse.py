"""Fusing the tiers' builds into one set of files, and saying what became of each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.plan.losses import lost_tiers
from archflags.plan.model import Plan
from archflags.reporting import progress
from archflags.runtime.selection import tier_labels
from archflags.text import grouped, shortened_list
from archflags.tiers.builder import Build
from archflags.tiers.differences import check_differences
from archflags.tiers.interfaces import Interfaces
from archflags.tiers.placement import Placement
from archflags.tiers.resolving import check_symbols
from archflags.tiers.selectors import build_selectors


def place(
    builds: Sequence[Build], from_baseline: Sequence[str] = ()
) -> tuple[Placement, Interfaces]:
    """Compare the builds, best first, and refuse them if they cannot share one set of files."""
    placement = Placement(builds)
    check_differences(builds, placement.names, from_baseline)
    asked = (n for n in placement.names if any(fnmatchcase(n, each) for each in from_baseline))
    placement.pin_with_users(asked, "--from-baseline names it")
    interfaces = Interfaces(placement)
    interfaces.pin_users_of_pinned_libraries()
    check_symbols(placement)
    return placement, interfaces


def check_held(placement: Placement, names: Collection[str]) -> None:
    """Refuse a build that was meant to compile these files for each tier, and did not."""
    if names and len(placement.tiers) > 1 and not (placement.varying or placement.builds[-1].held):
        raise ArchflagsError(
            f"the tiers' flags did not reach {shortened_list(sorted(names))}",
            "It comes prebuilt, or the project calls its compiler by an absolute path. "
            "Have the build compile it with $CC, or with a name that PATH leads to.",
        )


def fuse(placement: Placement, compiler: Sequence[str], scratch: Path) -> dict[str, Path]:
    """The files of the result. This edits the builds' files."""
    files = dict(placement.builds[-1].files)
    files |= build_selectors(placement, compiler, scratch / "selectors")
    for name in placement.selected:
        for tier in placement.tiers:
            stored = placement.stored(name, tier)
            if stored in placement.builds[-1].files:
                raise ArchflagsError(f"the build already has {stored}", "Remove earlier results.")
            files[stored] = placement.used(name, tier).path
    return files


def _outcome(placement: Placement, name: str) -> str:
    if name in placement.pinned:
        return f"baseline only, since {placement.pinned[name]}"
    if name not in placement.varying and len(placement.tiers) > 1:
        is_prebuilt = name in placement.builds[-1].prebuilt
        return f"{'prebuilt' if is_prebuilt else 'the same code in every tier'}, stored once"
    labels = tier_labels([build.target for build in placement.builds])
    origins = sorted({placement.origin(name, tier) for tier in placement.tiers}, reverse=True)
    return ", ".join(labels[tier].replace("_plus", "+").replace("_", "-") for tier in origins)


def summary(placement: Placement, files: dict[str, Path]) -> Iterator[str]:
    outcomes = grouped(sorted(placement.names), lambda name: _outcome(placement, name))
    for outcome, names in outcomes.items():
        yield f"{shortened_list(names, 50)}: {outcome}"
    if placement.selected:
        plain, fused = _size(placement.builds[-1].files.values()), _size(files.values())
        yield f"the tiers add {_shown(fused - plain)} to the baseline's {_shown(plain)}"


def report(plan: Plan, builds: Sequence[Build], lines: Sequence[str]) -> None:
    """The summary. Its last line says who loses a tier, if anyone does."""
    loss = lost_tiers(plan, [build.target for build in builds])
    remarks = dict.fromkeys(line for build in builds for line in build.remarks)
    for line in filter(None, [*lines, *remarks, plan.fleet.set_aside_sentence(), loss]):
        progress(line)


def _size(paths: Collection[Path]) -> int:
    """Hard links count once."""
    statuses = [path.lstat() for path in paths if not path.is_dir()]
    return sum({status.st_ino: status.st_size for status in statuses}.values())


def _shown(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"

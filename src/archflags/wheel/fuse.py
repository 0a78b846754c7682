"""Fusing the tiers' builds into one wheel."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.text import some
from archflags.wheel.archive import dist_info, pack_wheel
from archflags.wheel.differences import check_differences
from archflags.wheel.layout import Layout
from archflags.wheel.loader import build_loaders
from archflags.wheel.manifest import MANIFEST, manifest_text
from archflags.wheel.model import Build
from archflags.wheel.relink import relink


def _check_held(layout: Layout) -> None:
    unaffected = len(layout.tiers) > 1 and not layout.varying and not layout.builds[-1].held
    if layout.extensions and unaffected:
        raise ArchflagsError(
            f"the tiers' flags did not reach {some(sorted(layout.extensions))}",
            "It comes prebuilt, or the project calls its compiler by an absolute path. "
            "Have the build compile it with $CC, or with a name that PATH leads to.",
        )


def _manifest(layout: Layout) -> str:
    return manifest_text(
        {
            build.target: {layout.stored(name, tier) for name in layout.names} - layout.names
            for tier, build in enumerate(layout.builds)
        }
    )


def fuse(
    builds: Sequence[Build],
    compiler: Sequence[str],
    scratch: Path,
    wheel: Path,
    from_baseline: Sequence[str] = (),
) -> Layout:
    """Write `wheel` from these builds, best first, whose files it edits."""
    layout = Layout(builds)
    _check_held(layout)
    check_differences(builds, layout.names, from_baseline)
    files = dict(builds[-1].files) | build_loaders(layout, compiler, scratch)
    for name in layout.imported:
        for tier in {layout.origin(name, tier) for tier in layout.tiers}:
            relink(layout, name, tier)
            files[layout.stored(name, tier)] = builds[tier].files[name]
    for alias, library in layout.aliases.items():
        if library in layout.loaders:
            files[alias] = files[library]
    if layout.loaders:
        manifest = files[f"{dist_info(files)}/{MANIFEST}"] = scratch / MANIFEST
        manifest.write_text(_manifest(layout), "utf-8")
    pack_wheel(files, wheel)
    return layout

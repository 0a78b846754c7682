"""Telling the user what became of each linked file."""

from __future__ import annotations

from collections.abc import Iterator

from archflags.text import counted, grouped, some
from archflags.wheel.layout import Layout


def _fate(layout: Layout, name: str) -> str:
    name = layout.aliases.get(name, name)
    if name in layout.pinned:
        return "baseline only, or a process could load two builds of one library"
    if name not in layout.imported:
        return "baseline only, as no extension links to it"
    count = len({layout.origin(name, tier) for tier in layout.tiers})
    if count == 1 and len(layout.tiers) > 1:
        return "the same code in every tier, stored once"
    return f"{counted(count, 'build')} for {counted(len(layout.tiers), 'tier')}"


def summary(layout: Layout) -> Iterator[str]:
    if not layout.extensions:
        yield "the project has no extension module, so this is its ordinary wheel"
    for fate, names in grouped(sorted(layout.names), lambda name: _fate(layout, name)).items():
        yield f"{some(names)}: {fate}"

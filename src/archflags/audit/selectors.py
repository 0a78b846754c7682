"""The tiers among which a selector of `archflags wheel` or `archflags build` picks."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Container

from archflags.binary.arrays import load_relocations
from archflags.binary.dynamic import Dynamic
from archflags.binary.file import ElfFile
from archflags.binary.symbols import R_RELATIVE
from archflags.isa.features import FEATURES
from archflags.isa.levels import Target, find_level
from archflags.runtime.manifest import selector_tiers

SUFFIX = ".tier"

_LARGEST_DATA = 1 << 20
_BUILD = re.compile(rb"(x86_64(?:_v[234])?)(?:_plus[0-9]*)?\.([^\0/]+)\.tier\0")
#: A feature's name, five words on where CPUID has it, its level, and a bit for each tier.
_ROW = struct.Struct("<20s24xI")


def _features_by_tier(data: bytes) -> dict[str, int]:
    """The table of features in a selector's CPUID code, which always has a row for SSE2."""
    anchor = data.find(b"sse2".ljust(20, b"\0"))
    rows = {}
    for step in (-_ROW.size, _ROW.size) if anchor >= 0 else ():
        at = anchor
        while 0 <= at <= len(data) - _ROW.size:
            padded, tiers = _ROW.unpack_from(data, at)
            if (name := padded.rstrip(b"\0").decode("latin-1")) not in FEATURES:
                break
            rows[name], at = tiers, at + step
    return rows


def _without_note(elf: ElfFile, dynamic: Dynamic) -> dict[Target, str] | None:
    """The selectors of the first fleet wheels carry no note, so their own tables are read."""
    section = elf.section(".rodata")
    if section is None or section.size > _LARGEST_DATA:
        return None
    data = bytes(elf.contents(section))
    if b"ARCHFLAGS_TIER" not in data or not (first := _BUILD.search(data)):
        return None
    relocations = load_relocations(elf, dynamic.tags)
    pointers = sorted(relocations[relocations["type"] == R_RELATIVE].tolist())
    places = ((offset, address - section.address) for offset, *_, address in pointers)
    named = {
        offset: found for offset, at in places if at >= 0 and (found := _BUILD.match(data, at))
    }
    # An array lists the builds, best first; that of a single build is optimised away. A table of
    # shared libraries has such names too, but never two side by side.
    builds = [
        found
        for offset, found in named.items()
        if any(near in named and named[near][2] == found[2] for near in (offset - 8, offset + 8))
    ]
    rows, tiers = _features_by_tier(data), {}
    for place, build in enumerate(builds or [first]):
        target = Target.covering(
            frozenset(name for name, bits in rows.items() if bits >> place & 1)
        )
        level = None if rows else find_level(build[1].decode())
        tiers[Target(level) if level else target] = os.fsdecode(build[0][:-1])
    return tiers


def read_tiers(elf: ElfFile, dynamic: Dynamic, imports: Container[str]) -> dict[Target, str] | None:
    """The name of each tier's build, best first. None if the file is no selector."""
    return selector_tiers(elf) or (_without_note(elf, dynamic) if "dladdr" in imports else None)

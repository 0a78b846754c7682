"""From places in a program to the sources that they were compiled from, by debug information."""

from __future__ import annotations

import bisect
import os
import re
from collections import defaultdict
from collections.abc import Mapping

from archflags.binary.file import open_elf
from archflags.errors import ArchflagsError
from archflags.text import grouped
from archflags.toolchain.programs import run
from archflags.tune.sampler import Place

_UNIT = re.compile(r"^\s*Compilation Unit @ offset (\w+):", re.MULTILINE)
_RANGE = re.compile(r"^\s+([0-9a-f]{16}) ([0-9a-f]{16})\s*$", re.MULTILINE)


def _output(*command: str, input: str = "") -> str:
    env = os.environ | {"LC_ALL": "C", "DEBUGINFOD_URLS": ""}
    hint = "Install GNU binutils."
    return run(command, input=input, hint=hint, errors="surrogateescape", env=env).stdout


def _attribute(unit: str, name: str) -> str:
    found = re.search(rf"DW_AT_{name}\s*: (?:\([^)]*\):? )*(.*)", unit)
    return found[1] if found else ""


def _unit_ranges(file: str) -> list[tuple[int, int, str]]:
    """The start and end of each piece of code, and the path of its compilation unit."""
    units = _UNIT.split(_output("readelf", "--debug-dump=info", "--dwarf-depth=1", file))
    paths = {
        int(offset, 16): os.path.join(_attribute(unit, "comp_dir"), _attribute(unit, "name"))
        for offset, unit in zip(units[1::2], units[2::2], strict=True)
    }
    tables = _output("readelf", "--debug-dump=aranges", file).split("Offset into .debug_info:")
    return sorted(
        (int(start, 16), int(start, 16) + int(length, 16), paths.get(int(table.split()[0], 16), ""))
        for table in tables[1:]
        for start, length in _RANGE.findall(table)
        # What the linker discarded lies at 0.
        if int(start, 16)
    )


def _inlining_chains(file: str, addresses: list[int]) -> list[list[str]]:
    """For each address, the files of the functions that it lies in, outermost first."""
    asked = "".join(f"{address:#x}\n" for address in addresses)
    answers = re.split(r"(?m)^0x\w+\n", _output("addr2line", "-aie", file, input=asked))[1:]
    return [[line.rpartition(":")[0] for line in text.splitlines()[::-1]] for text in answers]


class Attribution:
    def __init__(self, names: Mapping[str, str]) -> None:
        """`names` has the name of each compiled source, by its real path."""
        self._names = names
        self._ranges: dict[str, list[tuple[int, int, str]]] = {}
        self._known: dict[Place, str | None] = {}

    def _name(self, path: str) -> str | None:
        return self._names.get(os.path.realpath(path))

    def _by_unit(self, file: str, address: int) -> str | None:
        if file not in self._ranges:
            self._ranges[file] = _unit_ranges(file)
        ranges = self._ranges[file]
        index = bisect.bisect(ranges, address, key=lambda piece: piece[0]) - 1
        return self._name(ranges[index][2]) if index >= 0 and address < ranges[index][1] else None

    def _learn(self, file: str, places: list[Place]) -> None:
        self._known |= dict.fromkeys(places)
        try:
            elf = open_elf(file)
        except (OSError, ArchflagsError):
            return
        addresses = {place: elf.address_of(place.offset) or 0 for place in places}
        self._known |= {place: self._by_unit(file, at) for place, at in addresses.items()}
        # Link-time optimisation makes units of its own, but each function still names its file.
        if unknown := [place for place in places if self._known[place] is None]:
            chains = _inlining_chains(file, [addresses[place] for place in unknown])
            for place, chain in zip(unknown, chains, strict=False):
                self._known[place] = next(filter(None, map(self._name, chain)), None)

    def by_source(self, seconds: Mapping[Place, float]) -> dict[str, float]:
        """The seconds of each source. Those of other code are left out."""
        new = (place for place in seconds if place not in self._known)
        for file, places in grouped(new, lambda place: place.file).items():
            self._learn(file, places)
        totals: defaultdict[str, float] = defaultdict(float)
        for place, spent in seconds.items():
            if name := self._known[place]:
                totals[name] += spent
        return dict(totals)

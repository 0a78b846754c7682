"""Microarchitectures: the compilers' -march names, the vendors' code names and the levels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from archflags.catalog.cpu import Cpu, Identity
from archflags.files import read_table
from archflags.isa.features import Features, usable
from archflags.isa.levels import LEVELS, find_level

_VENDORS = {
    "intel": "GenuineIntel",
    "amd": "AuthenticAMD",
    "hygon": "HygonGenuine",
    "centaur": "CentaurHauls",
}


class _Row(NamedTuple):
    """One row of microarchs.txt, which explains the columns."""

    march: list[str]
    also: list[str]
    cpuid: list[str]
    features: list[str]
    compilers: list[str]


def _fold(name: str) -> str:
    return "".join(name.lower().replace("-", "").replace("_", "").split())


@cache
def _rows() -> dict[str, _Row]:
    table = read_table(__file__, "data/microarchs.txt")
    rows = [_Row(*([] if cell == "-" else cell.split() for cell in cells)) for cells in table]
    return {_fold(name): row for row in rows for name in row.march + row.also}


def changed(cpu: Cpu, changes: Iterable[str]) -> Cpu:
    """The CPU after the data files' changes: `aes` always there, `aes?` usually, `-aes` never."""
    features, usual = set(cpu.features), set(cpu.usual)
    for change in changes:
        name = change.strip("-?")
        (features.add if change == name else features.discard)(name)
        (usual.discard if change.startswith("-") else usual.add)(name)
    return cpu._replace(features=usable(features), usual=usable(usual))


def shared_by(cpus: Sequence[Cpu]) -> Cpu:
    """What all of these have, under the name and identity of the one that has least."""
    least = min(cpus, key=lambda cpu: (len(cpu.features), len(cpu.usual)))
    return least._replace(
        features=least.features.intersection(*(cpu.features for cpu in cpus)),
        usual=least.usual.intersection(*(cpu.usual for cpu in cpus)),
    )


@cache
def microarch(name: str) -> Cpu:
    """The level or row that a data file refers to."""
    if level := find_level(name):
        return Cpu(name, LEVELS[level], LEVELS[level])
    row = _rows()[_fold(name)]
    base, *changes = row.features
    vendor, family, model = row.cpuid[0].split("/")
    identity = Identity(_VENDORS[vendor], int(family), int(model))
    return changed(microarch(base), changes)._replace(
        name=(row.march + row.also)[0], identity=identity
    )


def find_microarch(name: str) -> Cpu | None:
    """What a level, a -march name or a code name promises. `Intel Ice Lake` is `icelake`."""
    folded = _fold(name)
    spellings = (folded, folded.removeprefix("intel"), folded.removeprefix("amd"))
    known = find_level(name) or next(filter(_rows().__contains__, spellings), None)
    return microarch(known) if known else None


def microarch_names() -> list[str]:
    return [*LEVELS, *dict.fromkeys(n for row in _rows().values() for n in row.march + row.also)]


@cache
def _compiler_extras(name: str) -> Features:
    if name in LEVELS:
        return frozenset()
    row = _rows()[_fold(name)]
    added = {change for change in row.compilers if not change.startswith("-")}
    removed = {change[1:] for change in row.compilers if change.startswith("-")}
    return (_compiler_extras(row.features[0]) | added) - removed


def march_features() -> dict[str, Features]:
    """All that each -march name switches on in any GCC or Clang."""
    names = [*LEVELS, *(name for row in _rows().values() for name in row.march)]
    return {name: microarch(name).features | _compiler_extras(name) for name in names}

"""The feature table, and the algebra of feature sets."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table

Features = frozenset[str]


class CpuidBit(NamedTuple):
    leaf: int
    subleaf: int
    register: str
    bit: int


class Feature(NamedTuple):
    """One row of features.txt, which explains the columns."""

    name: str
    implies: tuple[str, ...]
    cpuid: CpuidBit
    xcr0: int
    gcc: str | None
    clang: str | None
    linux: str
    qemu: str | None
    iced: tuple[str, ...]

    @property
    def flag(self) -> str:
        return f"-m{self.name}"

    @property
    def macro(self) -> str:
        """What GCC and Clang define while the feature is enabled."""
        regular = f"__{self.name.upper().replace('.', '_').replace('-', '_')}__"
        return _IRREGULAR_MACROS.get(self.name, regular)


_IRREGULAR_MACROS = {
    "cx16": "__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16",
    "sahf": "__LAHF_SAHF__",
    "3dnow": "__3dNOW__",
    "3dnowa": "__3dNOW_A__",
    "apxf": "__APX_F__",
    "usermsr": "__USER_MSR__",
}


def _parse_row(row: list[str]) -> Feature:
    name, implies, cpuid, xcr0, gcc, clang, linux, qemu, iced = (
        {".": row[0], "-": ""}.get(cell, cell) for cell in row
    )
    leaf, subleaf, register, bit = cpuid.split(".")
    return Feature(
        name=name,
        implies=tuple(filter(None, implies.split(","))),
        cpuid=CpuidBit(int(leaf, 16), int(subleaf), register, int(bit)),
        xcr0=int(xcr0, 16),
        gcc=gcc or None,
        clang=clang or None,
        linux=linux,
        qemu=qemu or None,
        iced=tuple(filter(None, iced.split(","))),
    )


FEATURES: dict[str, Feature] = {
    row[0]: _parse_row(row) for row in read_table(__file__, "features.txt")
}

#: What every x86-64 CPU has, whether or not a list of its flags says so.
ALWAYS: Features = frozenset({"mmx", "fxsr", "sse", "sse2"})


def _fold(spelling: str) -> str:
    return spelling.lower().replace("_", "").replace("-", "").replace(".", "")


_BY_SPELLING = {
    _fold(spelling): feature.name
    for feature in FEATURES.values()
    for spelling in (feature.name, feature.linux, feature.qemu)
    if spelling
}


def find_feature(spelling: str) -> str | None:
    """The feature that GCC, Linux or QEMU spells this way, in any case and with any of `_-.`."""
    return _BY_SPELLING.get(_fold(spelling))


def feature_named(spelling: str) -> str:
    """As `find_feature`, for a name that a user typed, maybe as a flag: an error if unknown."""
    name = find_feature(spelling.strip().removeprefix("-m"))
    if name is None:
        near = did_you_mean(spelling, FEATURES)
        raise ArchflagsError(
            f"unknown feature {spelling!r}", f"{near}Use GCC's -m name or Linux's flag."
        )
    return name


@cache
def _needs(name: str) -> Features:
    return frozenset({name}).union(*map(_needs, FEATURES[name].implies))


def closure(names: Iterable[str]) -> Features:
    """The features and all that they imply: what code built with these flags may use."""
    return frozenset().union(*map(_needs, names))


def usable(names: Iterable[str]) -> Features:
    """What a CPU that reports these features can run: AVX without XSAVE, say, does not count."""
    reported = ALWAYS.union(names)
    return frozenset(name for name in reported if _needs(name) <= reported)


def in_table_order(features: Features) -> list[str]:
    """Each feature after those that it implies, and related ones side by side."""
    return [name for name in FEATURES if name in features]

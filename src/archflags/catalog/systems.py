"""Releases of operating systems: the level that each needs, and what its loader offers."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table
from archflags.isa.levels import Level, level_named
from archflags.text import Version, parse_version

#: The libraries behind the last columns of systems.txt.
_FAMILIES = (
    ("libssl", "libcrypto"),
    ("libffi",),
    ("libicuuc", "libicui18n", "libicudata"),
    ("libreadline",),
    ("libgfortran",),
)
_FILLER = r"gnu|linux|advanced|server|desktop|release|[^a-z]"
_UNRELEASED = (999,)


class Span(NamedTuple):
    """The version in a release's first update, and that in its last."""

    first: Version
    last: Version


class System(NamedTuple):
    #: `ID-VERSION_ID` of os-release, without the point release: `ubuntu-22.04`, `rocky-9`.
    name: str
    #: What the release itself is built for.
    level: Level
    #: `glibc` or `musl`.
    libc: str
    libc_version: Span
    glibcxx: Span | None
    openssl: Span | None
    #: Every version shipped of the libraries that the catalog knows: `{"libssl": ("3",)}`.
    libraries: dict[str, tuple[str, ...]]
    #: The release that it is a rebuild of, or its own name.
    base: str


class Origin(NamedTuple):
    """The version of glibc, libstdc++ or OpenSSL that a symbol version came with."""

    #: `GLIBC`, `GLIBCXX` or `OPENSSL`.
    family: str
    version: Version
    #: The releases that have it all the same.
    also_in: tuple[str, ...] = ()
    #: The releases, or an older version from which on, that have it only in later updates.
    maybe_in: tuple[str, ...] = ()


def _cells(cell: str) -> list[str]:
    return [] if cell == "-" else cell.split(",")


def _span(text: str) -> Span:
    ends = text.split("-")
    return Span(parse_version(ends[0]), parse_version(ends[-1]))


def _system(name: str, row: list[str]) -> System:
    base, level, libc, glibcxx, openssl, *shipped = row
    libc_name, libc_version = libc.split()
    libraries = {
        library: tuple(_cells(cell))
        for family, cell in zip(_FAMILIES, shipped, strict=True)
        for library in family
        if cell != "-"
    }
    cxx, ssl = (None if cell == "-" else _span(cell) for cell in (glibcxx, openssl))
    return System(
        name, level_named(level), libc_name, _span(libc_version), cxx, ssl, libraries, base
    )


@cache
def _releases() -> dict[str, list[str]]:
    """The row of every release, those of rebuilds included."""
    rows = {row[0]: row for row in read_table(__file__, "data/systems.txt")}
    for name, base, *_ in read_table(__file__, "data/system_names.txt"):
        for release in [release for release in rows if release.startswith(f"{base}-")]:
            rows.setdefault(name + release.removeprefix(base), rows[release])
    return rows


def _candidates(text: str) -> list[str]:
    """The releases that the text may mean, most specific first."""
    # SUSE writes 15.5 as 15 SP5 too.
    text = re.sub(r"(?<=\b15)[ -]?sp(?=[0-9])", ".", text.lower().strip())
    words, number = re.findall(r"^([^0-9]*?)v?([0-9][0-9.]*|$)", text)[0]
    spelled = re.sub(_FILLER, "", words)
    parts = number.split(".")
    for name, _, others, code_names in read_table(__file__, "data/system_names.txt"):
        if number and spelled in (name, *_cells(others)):
            return [f"{name}-{'.'.join(parts[:length])}" for length in (2, 1)]
        for code_name, version in (pair.split("=") for pair in _cells(code_names)):
            if not number and spelled.removeprefix(name).startswith(code_name):
                return [f"{name}-{version}"]
    return []


def find_system(text: str) -> System | None:
    """The release that people or os-release spell this way: `Rocky Linux 9.3`, `jammy`."""
    rows = _releases()
    return next((_system(name, rows[name]) for name in _candidates(text) if name in rows), None)


def system_named(text: str) -> System:
    """As `find_system`, for a name that a user typed: an error if unknown."""
    system = find_system(text)
    if system is None:
        raise ArchflagsError(
            f"unknown operating system {text!r}",
            f"{did_you_mean(text, _releases())}Name a release, such as ubuntu-22.04, or use a "
            "capture from `archflags probe`.",
        )
    return system


def _family(version: str) -> tuple[str, Version]:
    """`("OMP", (5, 2))` for `OMP_5.2`. A version with no number is a family of its own."""
    found = re.fullmatch(r"(.+)_([0-9]+(\.[0-9]+)*)", version)
    return (found[1], parse_version(found[2])) if found else (version, ())


@cache
def origin_of(version: str) -> Origin | None:
    """None for a symbol version of a library that the catalog does not know."""
    family, number = _family(version)
    if number and family in ("GLIBC", "GLIBCXX", "OPENSSL"):
        # The catalog knows OpenSSL's releases only to their second number.
        return Origin(family, number[:2] if family == "OPENSSL" else number)
    known = sorted(
        (_family(name)[1], Origin(*_family(came_with), tuple(_cells(also)), tuple(_cells(maybe))))
        for names, came_with, also, maybe in read_table(__file__, "data/symbol_versions.txt")
        for name in _cells(names)
        if _family(name)[0] == family
    )
    newer = Origin(known[-1][1].family, _UNRELEASED) if known else None
    return next((origin for listed, origin in known if number <= listed), newer)


@cache
def _drivers() -> re.Pattern[str]:
    rows = read_table(__file__, "data/driver_libraries.txt")
    return re.compile("|".join(pattern for pattern, _ in rows))


def is_driver(library: str) -> bool:
    """Whether a container runtime adds this library to an image."""
    return bool(_drivers().fullmatch(library))

"""The ways in which the loader can refuse a file, each with its remedy."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from archflags.audit.binary import MODULE, OBJECTS, PROGRAM, Needs
from archflags.audit.host_loader import HostLoader
from archflags.audit.linkage import External
from archflags.audit.model import FAILS, LIKELY_FAILS, OK, UNKNOWN, Finding, Kind
from archflags.catalog.systems import Span
from archflags.fleet.model import Host
from archflags.isa.levels import LEVELS
from archflags.text import parse_version, shortened_list, show_version

_DL_FUNCTIONS = frozenset(
    {"dlopen", "dlclose", "dlsym", "dlvsym", "dlerror", "dladdr", "dladdr1", "dlinfo", "dlmopen"}
)
_SHIP_IT = "ship it with the file (for a wheel: auditwheel repair)"
_DL_JOINED_LIBC = (2, 34)
#: Symbol versions that came with a GLIBC or GLIBCXX version of another number.
_CAME_WITH = {
    "GLIBC_ABI_DT_RELR": "GLIBC_2.36",
    "CXXABI_1.3.8": "GLIBCXX_3.4.20",
    "CXXABI_1.3.9": "GLIBCXX_3.4.21",
    "CXXABI_1.3.10": "GLIBCXX_3.4.22",
    "CXXABI_1.3.11": "GLIBCXX_3.4.23",
    "CXXABI_1.3.12": "GLIBCXX_3.4.26",
    "CXXABI_1.3.13": "GLIBCXX_3.4.29",
    "CXXABI_1.3.14": "GLIBCXX_3.4.31",
    "CXXABI_1.3.15": "GLIBCXX_3.4.33",
}
_ONLY_IN_GLIBC = re.compile(r"__\w+_chk|__isoc23_\w+|gnu_get_libc_\w+|backtrace\w*|__\w+_finite")


def _libc_of(needs: Needs) -> str | None:
    names = [needs.interpreter or "", *needs.dynamic.needed]
    if any("musl" in name or name == "libc.so" for name in names):
        return "musl"
    return (
        "glibc"
        if any("ld-linux" in name or name in ("libc.so.6", "libm.so.6") for name in names)
        else None
    )


def wrong_libc(needs: Needs, host: HostLoader) -> Finding | None:
    libc = _libc_of(needs)
    if libc is None or host.libc in (None, libc):
        return None
    cause = f"built for {libc}, but {host.subject} has {host.libc}"
    if libc == "musl":
        if host.libraries and "ld-musl-x86_64.so.1" in host.libraries:
            return None
        # Most distributions can install musl beside their own.
        verdict = LIKELY_FAILS if host.libraries is None else FAILS
        return Finding(
            verdict,
            cause,
            "Use a build for glibc (a manylinux wheel), or link it statically.",
            kind=Kind.LOADER,
        )
    # musl's loader takes a glibc library if it happens to have all of its symbols.
    certain = needs.kind in (PROGRAM, MODULE) or any(map(_ONLY_IN_GLIBC.fullmatch, needs.imports))
    remedy = "Use a build for musl (a musllinux wheel), or link it statically."
    return Finding(FAILS if certain else LIKELY_FAILS, cause, remedy, kind=Kind.LOADER)


def _too_new(
    needs: Needs, asked: list[str], family: str, offered: Span | None, subject: str
) -> Finding | None:
    numbers = {
        name: parse_version(known)
        for name in asked
        if re.fullmatch(rf"{family}_[\d.]+", known := _CAME_WITH.get(name, name))
    }
    newest = max(numbers, key=lambda name: (numbers[name], name not in _CAME_WITH), default=None)
    if offered is None or newest is None or numbers[newest] <= offered.first:
        return None
    symbols = [symbol for symbol, version in needs.imports.items() if version == newest]
    wanted = f"needs {newest}" + (f" (for {shortened_list(symbols, 3)})" if symbols else "")
    remedy = "Build it on a system no newer than the host's, such as a manylinux image"
    if family == "GLIBCXX":
        remedy = (
            "Link it with -static-libstdc++, or build it with a compiler no newer than the host's"
        )
    elif not _DL_FUNCTIONS.isdisjoint(symbols):
        remedy += ", and link it with -ldl there"
    verdict, cause = FAILS, f"{wanted}, but {subject} has {family}_{show_version(offered.first)}"
    if numbers[newest] <= offered.last:
        verdict, cause = LIKELY_FAILS, f"{wanted}, which only some updates of {subject} have"
    return Finding(verdict, cause, f"{remedy}.", topic=newest, kind=Kind.SYMBOL_VERSION)


def new_versions(needs: Needs, host: HostLoader, external: Container[str]) -> Iterator[Finding]:
    """Only the libraries in `external` come from the host. musl's loader ignores versions."""
    asked = [need.version for need in needs.dynamic.versions if need.library in external]
    for family, offered in (("GLIBC", host.libc_version), ("GLIBCXX", host.glibcxx)):
        if host.libc != "musl" and (
            finding := _too_new(needs, asked, family, offered, host.subject)
        ):
            yield finding


def without_libdl(needs: Needs, host: HostLoader, external: Container[str]) -> Finding | None:
    """A symbol with a version came from a library that the linker saw, so it is not meant here."""
    used = sorted(name for name in _DL_FUNCTIONS if needs.imports.get(name) == "")
    old = host.libc == "glibc" and host.libc_version and host.libc_version.first < _DL_JOINED_LIBC
    # Python has loaded libdl before any of its modules.
    if not used or not old or "libdl.so.2" in external or needs.kind == MODULE:
        return None
    cause = (
        f"uses {shortened_list(used)} without libdl, which glibc before 2.34 keeps apart from libc"
    )
    if needs.kind == OBJECTS:
        return Finding(
            LIKELY_FAILS,
            cause,
            "Add -ldl after it wherever it is linked (CMake: ${CMAKE_DL_LIBS}).",
            kind=Kind.LOADER,
        )
    # The program that loads a library may bring libdl along.
    return Finding(
        FAILS if needs.kind == PROGRAM else LIKELY_FAILS,
        cause,
        "Link it with -ldl.",
        kind=Kind.LOADER,
    )


def unversioned_names(needs: Needs, host: HostLoader, shipped: Container[str]) -> Iterator[Finding]:
    names = [name for name in needs.opens if name not in shipped and not host.has(name)]
    if names and host.libraries is None:
        yield Finding(
            OK,
            f"may open {shortened_list(names, 3)}, unversioned, which only a capture can check",
            kind=Kind.MISSING_LIBRARY,
        )
    for name in names if host.libraries is not None else ():
        if versions := host.versions_of(name):
            cause = f"opens {name}, but the host has only {versions[0]}"
            remedy = f"Open {versions[0]} instead, or link {name} to it on the host."
            yield Finding(LIKELY_FAILS, cause, remedy, kind=Kind.MISSING_LIBRARY)


def missing_library(library: External, host: HostLoader, stray: str | None) -> Finding:
    """For one that the host lacks. `stray` is a file of that name that ships, out of reach."""
    name, versions = library.name, host.versions_of(library.name)
    cause = f"needs {name}, which {host.subject} does not have"
    if stray:
        cause += f"; {stray} is not on its RUNPATH"
        return Finding(
            LIKELY_FAILS,
            cause,
            "Add that folder to its RUNPATH, starting from $ORIGIN.",
            kind=Kind.MISSING_LIBRARY,
        )
    remedy = f"Install it on the host, or {_SHIP_IT}."
    if versions:
        cause += f" (it has {shortened_list(versions, 2)})"
        remedy = f"Rebuild against {versions[-1]}, or {_SHIP_IT}."
    if library.elsewhere:
        # Wheels for CUDA point into each other's folders.
        verdict = UNKNOWN if "ORIGIN" in library.elsewhere and not versions else LIKELY_FAILS
        return Finding(
            verdict,
            f"{cause}, unless it lies in {library.elsewhere}",
            remedy,
            kind=Kind.MISSING_LIBRARY,
        )
    return Finding(FAILS, cause, remedy, kind=Kind.MISSING_LIBRARY)


def level_note(needs: Needs, host: Host, offers: HostLoader | None) -> Finding | None:
    """From 2.33, glibc refuses a file whose ISA note asks for more than the CPU has."""
    missing = LEVELS[needs.level] - host.features if needs.level else None
    if not missing:
        return None
    version = offers.libc_version if offers and offers.libc == "glibc" else None
    enforced = (
        version and version.first >= (2, 33) and needs.dynamic.needed and missing - host.usual
    )
    cause = (
        f"needs {shortened_list(sorted(missing))}: its ISA note asks the loader for {needs.level}"
    )
    return Finding(
        FAILS if enforced else LIKELY_FAILS,
        cause,
        "Rebuild it under `archflags exec`.",
        kind=Kind.LEVEL,
    )

"""The ways in which the loader can refuse a file, each with its remedy."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from archflags.audit.binary import MODULE, OBJECTS, PROGRAM, Needs
from archflags.audit.host_loader import HostLoader
from archflags.audit.linkage import External
from archflags.audit.model import FAILS, LIKELY_FAILS, OK, UNKNOWN, Finding, Kind
from archflags.binary.dynamic import DT_RELR
from archflags.fleet.model import Host
from archflags.isa.levels import LEVELS
from archflags.text import shortened_list, show_version

DL_FUNCTIONS = frozenset(
    {"dlopen", "dlclose", "dlsym", "dlvsym", "dlerror", "dladdr", "dladdr1", "dlinfo", "dlmopen"}
)
_SHIP_IT = "ship it with the file (for a wheel: auditwheel repair)"
_DL_JOINED_LIBC, _STACK_STAYS_SINCE = (2, 34), (2, 41)
_RELR_SINCE = {"glibc": (2, 36), "musl": (1, 2, 4)}
_ONLY_IN_GLIBC = re.compile(r"__\w+_chk|__isoc23_\w+|gnu_get_libc_\w+|backtrace\w*|__\w+_finite")


def wrong_libc(needs: Needs, host: HostLoader) -> Finding | None:
    libc = needs.libc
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


def missing_interpreter(path: str, host: HostLoader | None, *, is_here: bool) -> Finding:
    """For a program that names a loader of its own. `is_here`: this machine has that file."""
    if host and host.is_own:
        remedy = "Use a base image that has it, or link the program statically."
        return Finding(FAILS, f"its loader {path} is not in the image", remedy, kind=Kind.LOADER)
    verdict = UNKNOWN if host is None else LIKELY_FAILS if is_here else FAILS
    cause = f"its loader {path} is neither a system's own, nor shipped with it"
    remedy = "Install that on the host, or name the system's with `patchelf --set-interpreter`."
    return Finding(verdict, cause, remedy, kind=Kind.LOADER)


def bad_relocations(needs: Needs, host: HostLoader) -> Finding | None:
    """A static program relocates itself, and so needs nothing of the loader."""
    if needs.kind == PROGRAM and not needs.interpreter:
        return None
    if needs.resolves_ifuncs and host.libc == "musl":
        cause = "uses IFUNC, which musl's loader lacks"
        return Finding(FAILS, cause, "Build it without `target_clones`.", kind=Kind.LOADER)
    if DT_RELR not in needs.dynamic.tags or not host.libc or not host.libc_version:
        return None
    asked = {need.version for need in needs.dynamic.versions}
    cause = "has packed relocations (DT_RELR)"
    if host.libc_version.last < _RELR_SINCE[host.libc]:
        version = show_version(host.libc_version.last)
        cause += f", which {host.libc} {version} of {host.subject} does not apply"
    elif host.libc == "glibc" and asked and "libc.so.6" in needs.dynamic.needed:
        cause += " without the version GLIBC_ABI_DT_RELR, which glibc insists on"
    else:
        return None
    # With that version, the check of symbol versions has the say.
    if host.libc == "glibc" and "GLIBC_ABI_DT_RELR" in asked:
        return None
    remedy = "Link it without -z pack-relative-relocs and --pack-dyn-relocs."
    return Finding(FAILS, cause, remedy, kind=Kind.LOADER)


def executable_stack(needs: Needs, host: HostLoader) -> Finding | None:
    """For a library that is opened at run time."""
    version = host.libc_version if host.libc == "glibc" else None
    if not (needs.executes_stack and version and version.first >= _STACK_STAYS_SINCE):
        return None
    cause = "asks for an executable stack, which dlopen refuses from glibc 2.41 on"
    remedy = "Link it with -z noexecstack, or run `patchelf --clear-execstack` on it."
    return Finding(FAILS, cause, remedy, kind=Kind.LOADER)


def without_libdl(needs: Needs, host: HostLoader, external: Container[str]) -> Finding | None:
    """A symbol with a version came from a library that the linker saw, so it is not meant here."""
    used = sorted(name for name in DL_FUNCTIONS if needs.imports.get(name) == "")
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
        cause = f"needs {name}, and {stray} is not on its RUNPATH"
        return Finding(
            LIKELY_FAILS,
            cause,
            "Add that folder to its RUNPATH, starting from $ORIGIN.",
            kind=Kind.MISSING_LIBRARY,
        )
    remedy = f"Install it on the host, or {_SHIP_IT}."
    if host.is_own:
        remedy = "Install the package that has it in the image."
    if versions:
        cause += f" (it has {shortened_list(versions, 2)})"
        remedy = f"Rebuild against {versions[-1]}, or {_SHIP_IT}."
    if library.elsewhere:
        # Wheels for CUDA point into each other's folders.
        verdict = UNKNOWN if "$" in library.elsewhere and not versions else LIKELY_FAILS
        return Finding(
            verdict,
            f"{cause}, unless it lies in {library.elsewhere}",
            remedy,
            kind=Kind.MISSING_LIBRARY,
        )
    return Finding(FAILS, cause, remedy, kind=Kind.MISSING_LIBRARY)


def uncached_library(name: str, folder: str, *, has_cache: bool) -> Finding:
    """With no cache at all, the tree may not be in its final state."""
    cause = f"needs {name}, which is in {folder} but not in /etc/ld.so.cache"
    remedy = "Run ldconfig after installing it: the loader does not read ld.so.conf."
    return Finding(LIKELY_FAILS if has_cache else UNKNOWN, cause, remedy, kind=Kind.MISSING_LIBRARY)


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
    # No -march writes this note, so building again with another would not remove it.
    remedy = (
        "Unless it was linked with -z x86-64-vN, the note comes from the toolchain's start files. "
        "Use a sysroot or toolchain for older CPUs (conda-forge: sysroot_linux-64=2.28 or older)."
    )
    if offers and offers.is_own and needs.dynamic.soname in ("libc.so.6", "ld-linux-x86-64.so.2"):
        remedy = "Use a base image whose distribution supports this CPU."
    verdict = FAILS if enforced else LIKELY_FAILS
    return Finding(verdict, cause, remedy, topic="ISA note", kind=Kind.LEVEL)

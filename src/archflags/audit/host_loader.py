"""What a host's loader offers: from its capture where it has one, else from its release."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from archflags.audit.linkage import WITHIN_MUSL
from archflags.audit.own_loader import OwnLoader
from archflags.catalog.systems import Span, System, find_system
from archflags.fleet.model import Host
from archflags.text import parse_version

#: Parts of the C and C++ runtimes, which are not worth listing as needs.
_RUNTIME = re.compile(
    r"(ld-linux-x86-64|ld-musl-x86_64|libc\.musl-x86_64|linux-vdso|lib(c|m|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+))\.so[.\d]*"
)


def is_runtime(library: str) -> bool:
    return bool(_RUNTIME.fullmatch(library))


def _exactly(version: str | None) -> Span | None:
    numbers = parse_version(version or "")
    return Span(numbers, numbers) if numbers else None


class HostLoader(NamedTuple):
    #: `glibc` or `musl`.
    libc: str | None = None
    libc_version: Span | None = None
    glibcxx: Span | None = None
    #: Every library that the host has, if it was captured.
    libraries: frozenset[str] | None = None
    system: System | None = None
    #: Every symbol version of the libraries for which a capture lists them.
    versions: Mapping[str, frozenset[str]] = {}
    #: For an image or a root, which needs nothing of the host.
    is_own: bool = False

    @classmethod
    def within(cls, loader: OwnLoader | None) -> HostLoader:
        """Whatever the search did not find in an image, it does not have."""
        version = Span(loader.version, loader.version) if loader and loader.version else None
        return cls(loader.libc if loader else None, version, libraries=frozenset(), is_own=True)

    @classmethod
    def of(cls, host: Host) -> HostLoader | None:
        """None if nothing is known."""
        system, seen = find_system(host.os or ""), host.runtime
        if system is None and seen.libc is None and seen.libraries is None:
            return None
        libc, _, version = (seen.libc or "").partition(" ")
        return cls(
            libc=libc or (system.libc if system else None),
            libc_version=_exactly(version) or (system.libc_version if system else None),
            glibcxx=_exactly(seen.glibcxx) or (system.glibcxx if system else None),
            libraries=seen.libraries,
            system=system,
            versions=dict(seen.versions),
        )

    @property
    def subject(self) -> str:
        if self.is_own:
            return "the image"
        return self.system.name if self.system and self.libraries is None else "the host"

    def versions_of(self, library: str) -> list[str]:
        """The versioned names under which the host has, or can install, this library."""
        stem = library.partition(".so")[0]
        if self.libraries is not None:
            return sorted(name for name in self.libraries if name.startswith(f"{stem}.so."))
        shipped = self.system.libraries.get(stem, ()) if self.system else ()
        return [f"{stem}.so.{version}" for version in shipped]

    def has(self, library: str) -> bool | None:
        """None where only a capture could tell."""
        if self.libc == "musl" and WITHIN_MUSL.fullmatch(library):
            return True
        if self.is_own:
            return False
        if self.libraries is not None:
            return library in self.libraries or library.startswith(("ld-", "linux-vdso"))
        shipped = self.versions_of(library)
        return False if shipped and library not in shipped and not library.endswith(".so") else None

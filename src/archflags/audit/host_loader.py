"""What a host's loader offers: from its capture where it has one, else from its release."""

from __future__ import annotations

import re
from typing import NamedTuple

from archflags.catalog.systems import Span, System, find_system
from archflags.fleet.model import Host
from archflags.text import parse_version

#: Parts of the C and C++ runtimes, which are not worth listing as needs.
_RUNTIME = re.compile(
    r"(ld-linux-x86-64|ld-musl-x86_64|libc\.musl-x86_64|linux-vdso|lib(c|m|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+))\.so[.\d]*"
)
#: musl's loader answers to these names itself.
_WITHIN_MUSL = re.compile(r"lib(c|m|dl|rt|util|pthread|xnet)\..*")


def is_runtime(library: str) -> bool:
    return bool(_RUNTIME.fullmatch(library))


def _exactly(version: str | None) -> Span | None:
    numbers = parse_version(version or "")
    return Span(numbers, numbers) if numbers else None


class HostLoader(NamedTuple):
    #: `glibc` or `musl`.
    libc: str | None
    libc_version: Span | None
    glibcxx: Span | None
    #: Every library that the host has, if it was captured.
    libraries: frozenset[str] | None
    system: System | None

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
        )

    @property
    def subject(self) -> str:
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
        if self.libc == "musl" and _WITHIN_MUSL.fullmatch(library):
            return True
        if self.libraries is not None:
            return library in self.libraries or library.startswith(("ld-", "linux-vdso"))
        shipped = self.versions_of(library)
        return False if shipped and library not in shipped and not library.endswith(".so") else None

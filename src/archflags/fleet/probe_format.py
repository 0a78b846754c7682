"""The lines that `archflags probe` adds to a CPU's description. docs/probe.md gives the format."""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.fleet.model import Runtime

VERSION = 1
FIRST_LABEL = "archflags capture"
LAST_LINE = "end of capture"


class Probed(NamedTuple):
    #: The text without the libraries, which are most of it.
    rest: str
    os: str | None = None
    runtime: Runtime = Runtime()
    notes: tuple[str, ...] = ()


def read_probe_lines(text: str) -> Probed:
    if FIRST_LABEL not in text:
        return Probed(text)
    before, _, after = text.partition("\nlibraries:")
    listed, ended, more = after.partition(LAST_LINE)
    rest = f"{before}\n{more}"
    versions = re.findall(rf"{FIRST_LABEL}: *(\S+)", rest)
    if newer := set(versions) - {str(VERSION)}:
        raise ArchflagsError(
            f"its format is version {min(newer)[:20]}, and this archflags reads version {VERSION}",
            "Upgrade archflags, or capture the host again with this one's `probe`.",
        )
    if len(versions) > 1:
        raise ArchflagsError(
            "it holds more than one output of `archflags probe`", "Keep one file for each host."
        )
    if FIRST_LABEL in listed:
        raise ArchflagsError("it is cut short", "Capture the host again, into a file of its own.")
    values = dict(re.findall(r"(?m)^(os|libc|glibcxx): *(\S+(?: \S+)?) *$", before))
    notes: tuple[str, ...] = ()
    if LAST_LINE not in text:
        # The absence of a library is evidence only in a whole list.
        notes = ("its capture is cut short, so its libraries are unknown",)
    libraries = _libraries(listed) if ended else None
    runtime = Runtime(values.get("libc"), libraries, values.get("glibcxx"))
    return Probed(rest, values.get("os"), runtime, notes)


@lru_cache(maxsize=256)
def _libraries(listed: str) -> frozenset[str]:
    """Hosts that were installed alike share one set, and the others share its names."""
    return frozenset(map(sys.intern, listed.split()))

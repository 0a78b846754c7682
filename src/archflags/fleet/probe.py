"""The script of `archflags probe`, and reading the lines that it adds to a CPU's description.

docs/probe.md gives the format.
"""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.fleet.model import Runtime
from archflags.templating import fill

VERSION = 1
FIRST_LABEL = "archflags capture"
LAST_LINE = "end of capture"
CAPTURE_AGAIN = "Capture the host with `archflags probe` or `cat /proc/cpuinfo`."


class Probed(NamedTuple):
    #: The text without the libraries, which are most of it.
    rest: str
    os: str | None = None
    runtime: Runtime = Runtime()
    notes: tuple[str, ...] = ()


def read_probe_lines(text: str) -> Probed:
    before, found, body = text.partition(f"{FIRST_LABEL}:")
    if not found:
        return Probed(text)
    version = "".join(body[:20].split()[:1])
    if version != str(VERSION):
        raise ArchflagsError(
            f"its format is version {version}, and this archflags reads version {VERSION}",
            "Upgrade archflags, or capture the host again with this one's `probe`.",
        )
    if found in body:
        raise ArchflagsError(
            "it holds more than one output of `archflags probe`", "Keep one file for each host."
        )
    body, ended, after = body.partition(LAST_LINE)
    head, listed, names = body.partition("libraries:")
    values = dict(re.findall(r"\n[ \t]*(os|libc|glibcxx):[ \t]*(\S+(?: \S+)?)(?=[ \t]*\n)", head))
    # The absence of a library is evidence only in a whole list.
    libraries = _libraries(names) if listed and ended else None
    head, *defined = head.split("versions:")
    versions = tuple(filter(None, map(_versions, defined))) if ended else ()
    return Probed(
        f"{before}\n{head}\n{after}",
        values.get("os"),
        Runtime(values.get("libc"), libraries, values.get("glibcxx"), versions),
        () if ended else ("its capture is cut short, so its libraries are unknown",),
    )


@lru_cache(maxsize=1024)
def _versions(value: str) -> tuple[str, frozenset[str]] | None:
    """A library and its symbol versions. A mailer may have wrapped them, so a label ends them."""
    words = list(takewhile(lambda word: ":" not in word, value.split()))
    return (words[0], frozenset(words[1:])) if words else None


@lru_cache(maxsize=256)
def _libraries(listed: str) -> frozenset[str]:
    """Hosts that were installed alike share one set, and the others share its names."""
    return frozenset(map(sys.intern, listed.split()))


def probe_script() -> str:
    return fill("probe.sh", first_label=FIRST_LABEL, version=str(VERSION), last_line=LAST_LINE)

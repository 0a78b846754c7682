"""The words of a model string, however a tool printed it or a person typed it."""

from __future__ import annotations

import re

_DECORATION = re.compile(
    r"""
      \((r|tm|\d+)\)                               # trademarks, or a count of threads
    | ^\s*(model\ name\s*:|\d+\ ?[x×]\s)           # a label, or a count of sockets
    | \b\d+(st|nd|rd|th)\ gen(eration)?(?=.*\d\d)  # the part number repeats it
    | \b(\d+|dual|triple|quad|six|eight|twelve|sixteen)[ -]?cores?\b
    | (\bwith|\bw/|(\+\ amd\ )?radeon|\br\d,).*         # the graphics
    | \b[gr]-series
    """,
    re.VERBOSE,
)
_CLOCK = re.compile(r"(@|\bt )? *\b[\d.]+\+? ?[gm]hz")
_WORD = re.compile(r"[a-z]{3,}\+?|[a-z0-9+]+")

_FILLER = frozenset(
    [
        "0",
        "apu",
        "black",
        "cpu",
        "creator",
        "desktop",
        "edition",
        "emb",
        "embedded",
        "kit",
        "microsoft",
        "mobile",
        "pro",
        "processor",
        "processors",
        "series",
        "soc",
        "surface",
        "technology",
    ]
)


def words_of(text: str) -> list[str]:
    """`Intel(R) Xeon(R) CPU E5-2650 v4 @ 2.20GHz` gives intel, xeon, e5, 2650 and v4."""
    bare = _DECORATION.sub(" ", _CLOCK.sub(" ", text.lower()))
    return [word for word in _WORD.findall(bare) if word not in _FILLER]


def clock_of(text: str) -> str:
    """The clock in the string, such as `@2.20ghz`, or ''."""
    clock = _CLOCK.search(text.lower())
    return clock[0].replace(" ", "") if clock else ""

"""Names as people, tools and our own tables spell them."""

from __future__ import annotations

import re


def expand_braces(names: str) -> list[str]:
    """The names in `c5{,d} m5`, as a shell would list them."""
    expanded = []
    for name in names.split():
        head, brace, rest = name.partition("{")
        choices, _, tail = rest.partition("}")
        if brace:
            expanded += expand_braces(" ".join(head + one + tail for one in choices.split(",")))
        else:
            expanded.append(name)
    return expanded


def squash(name: str) -> str:
    """The letters and digits alone, in lower case: what is left however a name is typed."""
    return re.sub(r"[\W_]+", "", name.lower())


_CLOCK = re.compile(r"(@|\bt )? ?\b[\d.]+\+? ?[gm]hz")
_DECORATION = re.compile(
    r"""
      \(\s*(r|tm|\d+|capable)\)                    # trademarks, or a count of threads
    | ^\s*(model\ name\s*:|\d+\ ?[x\u00d7]\s)      # a label, or a count of sockets
    | \b\d+(st|nd|rd|th)\ gen(eration)?(?=.*\d\d)  # the part number repeats it
    | \b(\d+|dual|triple|quad|six|eight|twelve|sixteen)[ -]?cores?\b
    | \b[12]?\d?\dc(/\d+t)?\b(?!\+) | \b\d+\ threads\b   # as dealers list them: 20C/40T, 150W
    | \b[1-5]?\d\d\ ?w\b(?!/) | \b[\d.]+\ ?mb?\ cache\b | ^\s*dual\ (?!core)
    | ((with|w/|\+)\ ?(amd\ )?)?radeon             # the graphics, and nothing that follows them
        (\ ?\(tm\)|\ (hd|rx|vega|mobile|graphics|gfx|r\de?|\d{1,4}[ms]?(?!\ compute))\b)*
    | \br\d(?=,|$) | (\b\d+\ compute\ cores\ )?\b\d+c\+\d+g\b | \b\d+\ compute\ cores\b
    | \b(black|creator|extreme|microsoft\ surface)(?=.*edition)
    | \b(0|apu|cpu|desktop\ kit|edition|emb(edded)?|mobile|pro|processors?|soc|technology)\b
    | \b([gr]-)?series
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"[a-z]{3,}\+?|[a-z0-9+]+")


def words_of(text: str) -> list[str]:
    """`Intel(R) Xeon(R) CPU E5-2650 v4 @ 2.20GHz` gives intel, xeon, e5, 2650 and v4."""
    bare = _CLOCK.sub(" ", " ".join(text.lower().replace("_", " ").split()))
    return _WORD.findall(_DECORATION.sub(" ", bare))


def clock_of(text: str) -> str:
    """The clock in the string, such as `@2.20ghz`, or ''."""
    clock = _CLOCK.search(text.lower())
    return clock[0].replace(" ", "") if clock else ""

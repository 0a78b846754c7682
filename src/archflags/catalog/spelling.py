"""How the tables of guests and instances write their names."""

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

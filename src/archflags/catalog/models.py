"""Model strings, read by the vendors' naming rules."""

from __future__ import annotations

import re

from archflags.catalog.cpu import Cpu
from archflags.catalog.microarchs import microarch

_RULES = {
    r"platinum 84\d\d": "sapphirerapids",
    r"gold 53\d\d": "icelake-server",
    r"c86 7[12]\d\d": "dhyana",
    r"t7700": "core2",
}


def find_model(text: str) -> Cpu | None:
    return next((microarch(n) for rule, n in _RULES.items() if re.search(rule, text.lower())), None)

"""Two facts about C++ sources that only their text holds, read after preprocessing.

Either may be said of too many symbols. That gives a symbol a stub that it did not need.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_FINAL = r"(?:class|struct)\s([^;{}]{1,300}?)\sfinal\s*[:{]"
_INSTANTIATION = r"[;{}]\s*template\s+([^<\s;][^;{}]*);"


def _mangled_names(declarations: Iterable[str]) -> list[str]:
    """What each one declares, as it stands in a symbol: `void ns::add<int>(int)` gives `3add`."""
    names = set()
    for text in declarations:
        text = re.sub(r"\b(?:__attribute__|alignas|decltype)\s*\((?:[^()]|\([^)]*\)+)*\)", "", text)
        while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
            text = shorter
        names.update(re.findall(r"\w+", text.partition("(")[0])[-1:])
    return [f"{len(name)}{name}" for name in names]


class Declarations:
    def __init__(self, texts: Iterable[str]) -> None:
        text = ";" + ";".join(texts)
        self._final = _mangled_names(re.findall(_FINAL, text))
        # Doubled, so that the `;` that ends one instantiation can also start the next.
        self._instantiated = _mangled_names(re.findall(_INSTANTIATION, text.replace(";", ";;")))

    def is_final(self, vtable: str) -> bool:
        """From version 17, Clang casts to a final class by comparing its vtable's address."""
        is_standard = vtable.startswith(("_ZTVSt", "_ZTVNSt"))
        return not is_standard and any(name in vtable for name in self._final)

    def is_instantiated(self, symbol: str) -> bool:
        """An explicit instantiation is for other files to call, yet its symbol looks inline."""
        is_standard = symbol.startswith(("_ZSt", "_ZNSt", "_ZNKSt"))
        return not is_standard and any(name in symbol for name in self._instantiated)

"""Whether code that was compiled once, against the baseline's library, can use every tier's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from archflags.binary.symbols import STB_GLOBAL, STT_OBJECT
from archflags.errors import ArchflagsError
from archflags.plan.libraries import vector_bytes
from archflags.text import shortened_list
from archflags.tiers.binaries import Binary
from archflags.tiers.layouts.compare import layout_differences, layout_error
from archflags.tiers.layouts.dwarf import DebugInfo
from archflags.tiers.placement import Placement
from archflags.toolchain.binutils import demangled
from archflags.toolchain.suffixes import HEADERS

# The last name before the arguments, less any template arguments or ABI tags.
_OWN_NAME = re.compile(r"(\w+)(?:\[abi:\w+\])*(?:<.*>)?(?:\(|$)")


def _strong(binary: Binary) -> dict[str, int]:
    """Each export that no user has a copy of, and its size if it is a variable."""
    symbols = (binary.symbols[place] for place in binary.exports.values())
    return {s.name: s.size * (s.type == STT_OBJECT) for s in symbols if s.binding == STB_GLOBAL}


class Interfaces:
    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._read: dict[Path, DebugInfo] = {}
        self._compared: set[str] = set()
        self._asked: set[str] = set()

    @cached_property
    def _published(self) -> set[str] | None:
        """The words of the headers and bindings that ship. Without any, every symbol counts."""
        files = self._placement.builds[-1].files
        texts = [
            path.read_text("latin-1")
            for name, path in files.items()
            if name.endswith((*HEADERS, ".py")) and path.is_file()
        ]
        return {word for text in texts for word in re.findall(r"\w+", text)} if texts else None

    def _public(self, symbols: Iterable[str]) -> list[str]:
        """Libraries often export their internals too, and those may come and go with the tier."""
        return [
            symbol
            for symbol in demangled(sorted(symbols))
            if self._published is None
            or not (found := _OWN_NAME.search(symbol))
            or found[1].rpartition("_MOD_")[2] in self._published
        ]

    def _layout_problems(self, name: str, tier: int, way_out: str) -> Iterator[ArchflagsError]:
        placement = self._placement
        baseline, build = placement.builds[-1], placement.builds[tier]
        binary = placement.binaries[-1][name]
        symbols = [*_strong(binary), *binary.loose_imports]
        narrow = vector_bytes(baseline.target)
        widest = narrow if vector_bytes(build.target) > narrow else 0
        differences = []
        theirs = build.descriptions.get(name, {})
        for part, path in baseline.descriptions.get(name, {}).items():
            if part in theirs:
                old = self._read.setdefault(path, DebugInfo(path))
                if any(map(old.describes, _strong(binary))):
                    self._compared.add(name)
                    differences += layout_differences(old, DebugInfo(theirs[part]), symbols, widest)
        if differences:
            yield layout_error(differences, build.target.name, way_out)

    def _problems(self, name: str, tier: int) -> Iterator[ArchflagsError]:
        target = self._placement.builds[tier].target.name
        old, new = (_strong(self._placement.binaries[at][name]) for at in (-1, tier))
        way_out = f"Or keep it and its users at the baseline: --from-baseline '{name}'"
        hint = f"Make the interface the same in every tier. {way_out}"
        yield from self._layout_problems(name, tier, way_out)
        if gone := self._public(old.keys() - self._placement.binaries[tier][name].defined):
            yield ArchflagsError(f"tier {target} lacks {shortened_list(gone)}", hint)
        if resized := self._public(n for n, size in old.items() if new.get(n, size) != size):
            cause = f"{shortened_list(resized)} has another size in tier {target}"
            yield ArchflagsError(cause, hint)

    def difference(self, name: str) -> ArchflagsError | None:
        """The first way in which a library's interface differs between its builds."""
        placement = self._placement
        others = {placement.origin(name, tier) for tier in placement.tiers} - {placement.baseline}
        if others:
            self._asked.add(name)
        problems = (
            one for tier in sorted(others, reverse=True) for one in self._problems(name, tier)
        )
        found = next(problems, None)
        self._read.clear()
        return found and found.at(name)

    def summary(self) -> list[str]:
        blind = sorted(self._asked - self._compared - self._placement.pinned.keys())
        return [
            f"{shortened_list(blind)}: types not compared, for want of debug information"
        ] * bool(blind)

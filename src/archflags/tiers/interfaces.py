"""Whether code that was compiled once, against the baseline's library, can use every tier's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from archflags.binary.symbols import STB_GLOBAL, STT_OBJECT
from archflags.errors import ArchflagsError
from archflags.text import shortened_list
from archflags.tiers.binaries import Binary
from archflags.tiers.layouts.compare import compare_layouts, layout_error, outgrown_width
from archflags.tiers.layouts.dwarf import DebugInfo
from archflags.tiers.placement import Placement
from archflags.toolchain.binutils import demangled
from archflags.toolchain.suffixes import HEADERS

# The last name before the arguments, less any template arguments or ABI tags.
_OWN_NAME = re.compile(r"(\w+)(?:\[abi:\w+\])*(?:<.*>)?(?:\(|$)")
_IN_STANDARD_LIBRARY = re.compile(r"_ZZ?N?K?(S[tabsiod]|9__gnu_cxx)")
# The names in a C++ signature that its headers need not spell out.
_BUILT_IN = re.compile(
    r"\b((std|__gnu_cxx)(::\w+)+|abi:\w+|\d\w*|operator|const|volatile|void|bool|true|false"
    r"|(un)?signed|char|short|int|long|float|double)\b"
)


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

    def _public_templates(self, binary: Binary) -> list[str]:
        """The weak exports whose every name is published, such as explicit instantiations."""
        if (published := self._published) is None:
            return []
        weak = sorted(
            filterfalse(_IN_STANDARD_LIBRARY.match, binary.defined - _strong(binary).keys())
        )
        return [
            symbol
            for symbol, text in zip(weak, demangled(weak), strict=True)
            if published.issuperset(re.findall(r"\w+", _BUILT_IN.sub("", text)))
        ]

    def _layout_problems(self, name: str, tier: int, way_out: str) -> Iterator[ArchflagsError]:
        placement = self._placement
        baseline, build = placement.builds[-1], placement.builds[tier]
        binary = placement.binaries[-1][name]
        exports = [*_strong(binary), *self._public_templates(binary)]
        symbols = [*exports, *binary.loose_imports]
        widest = outgrown_width(baseline.target, build.target)
        differences = []
        theirs = build.descriptions.get(name, {})
        for part, path in baseline.descriptions.get(name, {}).items():
            if part in theirs:
                old, new = self._read.setdefault(path, DebugInfo(path)), DebugInfo(theirs[part])
                if any(map(old.describes, exports)):
                    self._compared.add(name)
                    differences += compare_layouts(old, new, symbols, widest=widest).differences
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

    def _first_problem(self, name: str) -> ArchflagsError | None:
        tiers = self._placement.differing_tiers(name)
        if tiers:
            self._asked.add(name)
        found = next((problem for tier in tiers for problem in self._problems(name, tier)), None)
        self._read.clear()
        if found:
            self._asked.remove(name)
        return found

    def difference(self, name: str) -> ArchflagsError | None:
        """The first way in which a library's interface differs between the builds that ship."""
        found = None if name in self._placement.pinned else self._first_problem(name)
        return found and found.at(name)

    def pin_users_of_pinned_libraries(self) -> None:
        """A tier's code may use the baseline's build of a library only if the interfaces agree."""
        placement = self._placement
        for name in sorted(placement.libraries & placement.pinned.keys()):
            if not (users := placement.users(name) & placement.varying - placement.pinned.keys()):
                continue
            lacks_symbols = any(
                (tier[name].defined - placement.binaries[-1][name].defined)
                & tier[user].imports.keys()
                for tier in placement.binaries
                for user in users
            )
            if lacks_symbols or self._first_problem(name):
                placement.pin_with_users([name], placement.pinned[name])

    def summary(self) -> Iterator[str]:
        if blind := sorted(self._asked - self._compared):
            yield f"{shortened_list(blind)}: types not compared, for want of debug information"

"""The stubs, each a copy of the one in templates/c/resolver.c with targets of its own."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from copy import copy

from archflags.binary.objects import Object, Place, Section, Symbol, read_object
from archflags.binary.symbols import STT_FUNC
from archflags.dispatch.variant import Row
from archflags.isa.levels import Target
from archflags.runtime.selection import cpu_code
from archflags.templating import fill
from archflags.tiers.own_code import own_object

#: No vector register may change, and nothing outside the resolver may be called.
_RESOLVER_FLAGS = ("-mno-sse", "-mno-mmx", "-fPIC", "-fno-jump-tables")

_RANK = "archflags_rank_"


def _resolver_source(targets: Sequence[Target]) -> str:
    names = " ".join(target.name for target in targets)
    return fill(
        "c/resolver.c",
        cpu=cpu_code(targets),
        id=f"{zlib.crc32(names.encode()):08x}",
        count=str(len(targets)),
        ranks=", ".join(map(str, range(len(targets), 0, -1))),
    )


def resolver(compiler: Sequence[str], targets: Sequence[Target]) -> Object:
    source = _resolver_source(targets)
    return read_object(own_object("the choice of tier", source, compiler, _RESOLVER_FLAGS))


class Stubs:
    def __init__(self, resolver: Object, variant_of_tier: Sequence[int]) -> None:
        self._variant_of_rank = dict(enumerate(reversed(variant_of_tier), 1))
        by_name = {symbol.name: symbol for symbol in resolver.symbols}
        #: For a tier that has no such constructor, and for one that has no such function.
        self.nothing, self.absent = by_name["archflags_nothing"], by_name["archflags_absent"]
        self._pattern = next(s for s in resolver.sections if s.name == ".text.archflags_stub")
        # The notes of the sources speak for the whole object: this code suits any of them.
        self.sections: list[Section] = [
            section
            for section in resolver.sections
            if section.is_loaded and section is not self._pattern and ".note" not in section.name
        ]
        self.symbols = [
            symbol
            for symbol in resolver.symbols
            if symbol.section in self.sections
            or not (symbol.is_defined or symbol.name.startswith(_RANK))
        ]
        #: The stub that stands for each function whose address it replaces.
        self.standing_for: dict[Place, Symbol] = {}
        self._made: dict[tuple[Place | None, ...], Symbol] = {}

    def make(self, name: str, targets: Sequence[Symbol]) -> Symbol:
        """A new local stub that goes to the chosen variant's target."""
        section = copy(self._pattern)
        section.name = f".text.{name}.stub"
        section.relocations = []
        for relocation in self._pattern.relocations:
            if rank := relocation.symbol.name.partition(_RANK)[2]:
                relocation = relocation._replace(symbol=targets[self._variant_of_rank[int(rank)]])
            section.relocations.append(relocation)
        symbol = Symbol(f"{name}.stub", size=section.size, type=STT_FUNC, section=section)
        self.sections.append(section)
        self.symbols.append(symbol)
        return symbol

    def stand_for(self, name: str, row: Row, otherwise: Symbol) -> Symbol:
        """The one stub of these functions, however many names they have."""
        places = tuple(symbol.place if symbol else None for symbol in row)
        if places not in self._made:
            self._made[places] = self.make(name, [symbol or otherwise for symbol in row])
            for place in filter(None, places):
                self.standing_for.setdefault(place, self._made[places])
        return self._made[places]

"""Data that exists once: what has a global name, and all that it points to.

A variable's address is fixed at link time, so the variants' copies must be the same. They are
walked side by side. A pointer to a function then points to a stub, which finds the chosen tier's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from archflags.binary.objects import SHF_MERGE, SHF_STRINGS, Relocation, Section
from archflags.binary.symbols import STT_SECTION
from archflags.dispatch.variant import Row, Variant, lowest, named_row, pointed_at

Sections = tuple[Section | None, ...]


class DiffersError(Exception):
    """The variants' copies are not the same."""


class InsideCodeError(DiffersError):
    """They point into the middle of a function, as a table of labels does."""


def _agree(values: Iterator[object]) -> None:
    if len(set(values)) > 1:
        raise DiffersError


def _literal(relocation: Relocation) -> bytes | None:
    """The text or number that is pointed to, if it lies in a pool of them."""
    symbol, pool = relocation.symbol, relocation.symbol.section
    if pool is None or not (pool.flags & SHF_MERGE or pool.name == ".rodata"):
        return None
    start = end = symbol.value + relocation.addend * (symbol.type == STT_SECTION)
    step = pool.entry_size or 1
    if pool.flags & SHF_STRINGS or not pool.flags & SHF_MERGE:
        while any(pool.data[end : end + step]):
            end += step
    return pool.data[start : end + step]


def sections_of(row: Row) -> Sections:
    _agree((symbol.value, symbol.size) for symbol in row if symbol)
    return tuple(symbol.section if symbol else None for symbol in row)


class Sharing:
    def __init__(self, variants: Sequence[Variant]) -> None:
        self._variants = variants
        #: For each copy of a shared section, the one that stays.
        self.kept: dict[Section, Section] = {}
        #: The functions that shared data points to.
        self.functions: list[Row] = []

    def share(self, root: Sections) -> None:
        """Make these copies one. After a DiffersError nothing has changed."""
        kept: dict[Section, Section] = {}
        functions: list[Row] = []
        waiting = [root]
        while waiting:
            row = waiting.pop()
            copies = [section for section in row if section]
            known = [kept.get(copy) or self.kept.get(copy) for copy in copies]
            _agree(filter(None, known))
            if all(known):
                continue
            _agree((copy.size, copy.data, len(copy.relocations)) for copy in copies)
            kept.update(dict.fromkeys(copies, next(filter(None, known), copies[-1])))
            for index in range(len(copies[0].relocations)):
                self._follow(row, index, waiting, functions)
        for copy, keeper in kept.items():
            # A vectorised loop may count on a wider alignment.
            keeper.align = max(keeper.align, copy.align)
        self.kept.update(kept)
        self.functions += functions

    def _follow(self, row: Sections, index: int, data: list[Sections], code: list[Row]) -> None:
        """Compare one pointer of each copy, and add its target to `data` or to `code`."""
        pointers = {copy: copy.relocations[index] for copy in row if copy}
        _agree((p.offset, p.type, p.symbol.is_local, p.symbol.is_code) for p in pointers.values())
        first = next(iter(pointers.values()))
        if not first.symbol.is_local:
            _agree((p.symbol.name, p.addend) for p in pointers.values())
            target = named_row(self._variants, first.symbol.name)
            if any(target) and lowest(target).is_code:
                code.append(target)
            elif any(target) and lowest(target).section:
                data.append(sections_of(target))
        elif first.symbol.is_code:
            places = [pointed_at(copy, pointers[copy]) if copy else None for copy in row]
            pairs = zip(self._variants, places, strict=True)
            code.append(tuple(variant.function_at(place) for variant, place in pairs))
            if sum(map(bool, code[-1])) < len(pointers):
                raise InsideCodeError
        else:
            _agree(map(_literal, pointers.values()))
            if _literal(first) is None:
                _agree(p.symbol.value + p.addend for p in pointers.values())
                data.append(tuple(copy and pointers[copy].symbol.section for copy in row))

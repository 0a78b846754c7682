"""Joining the variants into one object, as exports.py has decided."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from itertools import zip_longest

from archflags.binary import file as elf
from archflags.binary.objects import (
    SHF_GNU_RETAIN,
    Object,
    Relocation,
    Section,
    Symbol,
)
from archflags.binary.symbols import (
    R_64,
    SHN_COMMON,
    STB_GLOBAL,
    STB_GNU_UNIQUE,
    STB_LOCAL,
    STB_WEAK,
    STT_FUNC,
    STT_SECTION,
)
from archflags.dispatch.exports import Exports
from archflags.dispatch.stubs import Stubs
from archflags.dispatch.variant import STARTERS, Variant, is_call, lowest, pointed_at

_SHT_PROGBITS = 1


def _public_symbols(
    variants: Sequence[Variant], exports: Exports, stubs: Stubs, moves_unaligned: bool
) -> dict[str, Symbol]:
    """What each global name is in the merged object: its definition, or else a reference."""
    public: dict[str, Symbol] = {}
    for variant in variants:
        for name, symbol in variant.exports.items():
            if symbol.section is None or symbol.section in exports.sharing.kept:
                before, public[name] = public.get(name, symbol), copy(symbol)
                public[name].section = symbol.section and exports.sharing.kept[symbol.section]
                # The value of a common symbol is its alignment. The baseline's comes last.
                if symbol.special == SHN_COMMON and not moves_unaligned:
                    public[name].value = max(symbol.value, before.value)
    for symbol in public.values():
        # GCC makes these one across all libraries, and only COMDAT lets several files define one.
        if symbol.binding == STB_GNU_UNIQUE and symbol.section:
            symbol.section.signature = symbol
    for name in exports.baseline_copies:
        public[name] = copy(variants[-1].exports[name])
        if public[name].binding == STB_GNU_UNIQUE:
            public[name].binding = STB_WEAK
    for name, row in exports.stubs.items():
        stub, symbol = stubs.stand_for(name, row, stubs.absent), lowest(row)
        public[name] = Symbol(
            name, 0, stub.size, STT_FUNC, symbol.binding, symbol.visibility, stub.section
        )
    for symbols in (*(variant.symbols for variant in variants), stubs.symbols):
        for symbol in symbols:
            if not symbol.is_local and not symbol.is_defined:
                known = public.setdefault(symbol.name, copy(symbol))
                if not known.is_defined and symbol.binding == STB_GLOBAL:
                    known.binding = STB_GLOBAL
    return public


def _starter_lists(variants: Sequence[Variant], stubs: Stubs) -> list[Section]:
    """One list of constructors or destructors for each priority, which runs the chosen tier's."""
    lists = {s.name: copy(s) for v in variants for s in v.sections if STARTERS.match(s.name)}
    for name, section in lists.items():
        rows = zip_longest(*(v.listed_in(name) for v in variants), fillvalue=stubs.nothing)
        section.relocations = [
            Relocation(8 * n, R_64, stubs.make(f"archflags{name}.{n}", row), 0)
            for n, row in enumerate(rows)
        ]
        section.size = 8 * len(section.relocations)
        section.data = bytes(section.size)
    return list(lists.values())


def _point_at_stubs(
    variant: Variant, exports: Exports, stubs: Stubs, public: dict[str, Symbol], inline: set[str]
) -> None:
    """A function has one address, its stub's. Calls stay within the tier."""
    for section in variant.program():
        for index, relocation in enumerate(section.relocations):
            symbol = relocation.symbol
            if not symbol.is_code:
                continue
            is_named = not symbol.is_local and symbol.name in exports.stubs
            # Another file may replace a weak function.
            is_replaceable = is_named and symbol.binding == STB_WEAK and symbol.name not in inline
            if is_call(section, relocation) and not is_replaceable:
                continue
            place = pointed_at(section, relocation)
            if is_named:
                section.relocations[index] = relocation._replace(symbol=public[symbol.name])
            elif place and (stub := stubs.standing_for.get(place)):
                addend = relocation.addend + symbol.value - place[1]
                section.relocations[index] = relocation._replace(symbol=stub, addend=addend)


def _make_private(variant: Variant, exports: Exports, is_baseline: bool) -> Object:
    """The variant's part of the merged object, with the tier's label on its code."""

    def stays(section: Section) -> bool:
        # A higher tier's notes would tell the loader that the whole program needs its level.
        is_note = section.name == ".note.GNU-stack" or (
            section.type == elf.SHT_NOTE and section.is_loaded
        )
        is_copy = exports.sharing.kept.get(section, section) is not section
        return not (is_copy or STARTERS.match(section.name) or (is_note and not is_baseline))

    sections = {section: None for section in variant.sections if stays(section)}
    for section in sections:
        if section.name.startswith(".text"):
            section.name += f".{variant.label}"
        section.link = section.link and exports.sharing.kept.get(section.link, section.link)
    symbols = []
    for symbol in variant.symbols:
        if symbol.section is None or symbol.section in exports.sharing.kept:
            symbol.section = symbol.section and exports.sharing.kept[symbol.section]
            symbols += [symbol] * symbol.is_local
        elif symbol.section in sections:
            if symbol.type != STT_SECTION and (symbol.is_code or not symbol.is_local):
                # An @ would be taken for a symbol version.
                symbol.name = f"{symbol.name.replace('@', '.')}.{variant.label}"
            symbol.binding, symbol.visibility = STB_LOCAL, 0
            symbols.append(symbol)
    return Object(list(sections), symbols)


def _bound_at_load(symbols: Sequence[Symbol]) -> Section:
    """The loader binds a call only when it is made, but a pointer at once.

    So a library that lacks one tier's function fails on the builder too, not on its hosts alone.
    """
    flags, size = elf.SHF_ALLOC | elf.SHF_WRITE | SHF_GNU_RETAIN, 8 * len(symbols)
    header = elf.Section(0, ".data.rel.ro.archflags", _SHT_PROGBITS, flags, 0, 0, size, 0, 0, 8, 0)
    section = Section(header, bytes(size))
    section.relocations = [Relocation(8 * n, R_64, s, 0) for n, s in enumerate(symbols)]
    return section


def merge(
    variants: Sequence[Variant],
    exports: Exports,
    stubs: Stubs,
    inline: set[str],
    imports: Sequence[str],
    moves_unaligned: bool,
) -> Object:
    """The merged object. It takes the variants apart. Only higher tiers call the `imports`."""
    public = _public_symbols(variants, exports, stubs, moves_unaligned)
    for row in exports.sharing.functions:
        name, otherwise = lowest(row).name, stubs.absent
        if name in inline:
            # If a tier without this function gets here, another file uses it and so defines it.
            otherwise = public.setdefault(name, Symbol(name, binding=STB_WEAK))
        stubs.stand_for(name, row, otherwise)
    merged = Object(_starter_lists(variants, stubs), [])
    if imports:
        merged.sections.append(_bound_at_load([public[name] for name in imports]))
    for variant in variants:
        _point_at_stubs(variant, exports, stubs, public, inline)
    for variant in variants:
        part = _make_private(variant, exports, variant is variants[-1])
        merged.sections.extend(part.sections)
        merged.symbols.extend(part.symbols)

    named = {symbol.place for symbol in public.values()}
    public |= {s.name: s for s in stubs.symbols if s.is_defined and not s.is_local}
    merged.sections.extend(stubs.sections)
    for section in merged.sections:
        section.relocations = [
            old if old.symbol.is_local else old._replace(symbol=public[old.symbol.name])
            for old in section.relocations
        ]
    for symbol in stubs.symbols:
        # Profilers should see a stub under its public name only.
        if symbol.is_local and symbol.place in named:
            symbol.name, symbol.type = "", STT_SECTION
    merged.symbols.extend(symbol for symbol in stubs.symbols if symbol.is_local)
    merged.symbols.extend(public.values())
    return merged

"""Deciding what each global name of the sources means in the merged object.

A name belongs to a stub, to the one copy of some data, to the baseline's own copy, or to nothing.
Inline functions, templates, vtables and inline constants are private to each tier, so that the
linker can never hand one to a lower CPU. The rest of the program gets the baseline's, as it would
from a plain build, unless that copy would reach the baseline's private variables.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from archflags.binary.objects import Section
from archflags.binary.symbols import SHN_COMMON, STT_GNU_IFUNC
from archflags.dispatch import refusals
from archflags.dispatch.declarations import Declarations
from archflags.dispatch.sharing import DiffersError, InsideCodeError, Sharing, sections_of
from archflags.dispatch.variant import Row, Variant, is_call, lowest, named_row

_VTABLES = ("_ZTV", "_ZTT", "_ZTC")
# Type information is compared by address, and unwind tables share the DW.ref pointers.
_IDENTITIES = ("_ZTI", "_ZTS", "DW.ref.")


class Facts(NamedTuple):
    """What the variants' objects don't say about their symbols."""

    inline: set[str]
    wide: set[str]
    declarations: Declarations
    #: Other sources of the same tiers are merged separately, and may call into these.
    has_siblings: bool


class Exports(NamedTuple):
    sharing: Sharing
    stubs: dict[str, Row]
    baseline_copies: list[str]
    #: Functions that some tier lacks, and that therefore stay private.
    withheld: list[str]


def _share_named(sharing: Sharing, rows: dict[str, Row], facts: Facts) -> None:
    differing = []
    for name, row in rows.items():
        symbol = lowest(row)
        if symbol.section is None:
            # The value of a common symbol is its alignment.
            copies = {(s.size, s.special == SHN_COMMON or s.value) for s in row if s}
            differing += [name] * (len(copies) > 1)
            continue
        is_optional = name in facts.inline and symbol.section.is_constant
        if name.startswith(_VTABLES) and not facts.declarations.is_final(name):
            continue
        if is_optional and not all(row) and not name.startswith(_IDENTITIES):
            continue
        try:
            sharing.share(sections_of(row))
        except DiffersError as error:
            is_labels = name in facts.inline and isinstance(error, InsideCodeError)
            differing += [name] * (not is_optional and not is_labels)
    if differing:
        raise refusals.differing_data(differing)


def _share_registries(sharing: Sharing, variants: Sequence[Variant]) -> None:
    """A program finds a section that is named like a variable through __start_ and __stop_."""
    found = [
        {s.name: s for s in variant.program() if s.name.isidentifier() and not s.is_code}
        for variant in variants
    ]
    for name in sorted(set().union(*found)):
        try:
            sharing.share(tuple(sections.get(name) for sections in found))
        except DiffersError:
            raise refusals.differing_data([f"section {name}"]) from None


def _stateful(baseline: Variant, sharing: Sharing, plain: set[Section | None]) -> set[Section]:
    """The baseline's sections that may only be used when it is the chosen tier.

    The functions in `plain` count as such, and are reached through stubs.
    """
    users: dict[Section | None, list[Section]] = defaultdict(list)
    waiting = []
    for section in baseline.program():
        if section in sharing.kept:
            continue
        if section in plain or not section.is_constant:
            waiting.append(section)
        for relocation in section.relocations:
            # The address of a plain function is its stub's.
            if relocation.symbol.section not in plain or is_call(section, relocation):
                users[relocation.symbol.section].append(section)
    found = set(waiting)
    while waiting:
        fresh = set(users[waiting.pop()]) - found
        found |= fresh
        waiting += fresh
    return found


def decide_exports(variants: Sequence[Variant], facts: Facts) -> Exports:
    baseline = variants[-1]
    if resolved := {s.name for v in variants for s in v.symbols if s.type == STT_GNU_IFUNC}:
        raise refusals.own_dispatch(resolved)
    names = dict.fromkeys(name for variant in reversed(variants) for name in variant.exports)
    rows = {name: named_row(variants, name) for name in names}
    data = {name: row for name, row in rows.items() if not lowest(row).is_code}

    sharing = Sharing(variants)
    _share_named(sharing, data, facts)
    _share_registries(sharing, variants)
    functions = {
        name: symbol.section for name, symbol in baseline.exports.items() if symbol.is_code
    }
    stateful = _stateful(baseline, sharing, {functions[n] for n in functions.keys() - facts.inline})
    for name, row in data.items():
        if name.startswith(_VTABLES) and all(row) and lowest(row).section in stateful:
            try:
                sharing.share(sections_of(row))
            except DiffersError:
                raise refusals.differing_data([name]) from None

    pointed_to = {lowest(row).name for row in sharing.functions}
    exports = Exports(sharing, {}, [], [])
    for name, row in rows.items():
        section = lowest(row).section
        if section is None or section in sharing.kept:
            continue
        if name in data:
            has_stub = False
        elif name in facts.inline:
            is_wanted = name in pointed_to or facts.declarations.is_instantiated(name)
            has_stub = all(row) and (is_wanted or (section in stateful and name not in facts.wide))
        else:
            has_stub = all(row) or facts.has_siblings
            exports.withheld.extend([name] * (not has_stub))
            if has_stub and row[-1] and not all(row):
                # Any file may call the baseline's function, on any CPU.
                if section in _stateful(baseline, sharing, set()):
                    raise refusals.only_at_the_baseline(name)
                row = tuple(symbol or row[-1] for symbol in row)
        if has_stub:
            exports.stubs[name] = row
        elif row[-1] and section not in stateful:
            exports.baseline_copies.append(name)

    # A function that the baseline lacks can only be called by code of its own tier.
    called = {symbol.name for symbol in baseline.symbols if not symbol.is_defined}
    boundary = {name for name, row in exports.stubs.items() if row[-1]} | pointed_to | called
    if unsafe := boundary & facts.wide:
        raise refusals.wide_vectors(unsafe)
    return exports

"""Comparing the types that two tiers' builds of the same code share with other code."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.isa.levels import Target
from archflags.plan.libraries import libraries, vector_bytes
from archflags.text import grouped, shortened
from archflags.tiers.layouts import types
from archflags.tiers.layouts.dwarf import DebugInfo, Entry
from archflags.tiers.layouts.types import AGGREGATES, FUNCTIONS, POINTERS, plain
from archflags.toolchain.binutils import demangled

_MOST_SHOWN = 5
_NAME_WIDTH = 120


class Difference(NamedTuple):
    type: str
    #: A function or variable through which other code reaches the type.
    symbol: str
    #: The rest of a sentence that starts with the type's name.
    detail: str


class _Pair(NamedTuple):
    """A type, a function or a variable, at the baseline and in the tier."""

    old: Entry | None
    new: Entry | None
    symbol: str
    #: The first and the last type with a name on the way here.
    outer: Entry | None = None
    inner: Entry | None = None
    by_pointer: bool = False


def _place(member: Entry) -> tuple[int | None, ...]:
    attributes = ("data_member_location", "data_bit_offset", "bit_offset", "bit_size")
    return tuple(map(member.number, attributes))


def _kind(entry: Entry) -> str:
    return "structure_type" if entry.tag == "class_type" else entry.tag


def _same_numbers(old: Entry, new: Entry) -> bool:
    """Whether two types of one size differ only as `float[8]` and an AVX vector do."""
    if old.tag == new.tag and len(types.lengths(old)) == len(types.lengths(new)) > 1:
        return False
    kinds = types.scalars(old) | types.scalars(new)
    return len(kinds) == 1 and kinds != {"other"}


def _members_differ(old: Entry, new: Entry) -> str | None:
    if old.name != new.name:
        return f"is {shortened(types.title(new), _NAME_WIDTH)} in the tier"
    if old.tag == "union_type":
        return None
    before, after = types.members(old), types.members(new)
    for one, other in zip(before, after, strict=False):
        if (one.name, _place(one)) != (other.name, _place(other)):
            return f"has its member {one.name or 'without a name'} elsewhere in the tier"
    if len(before) != len(after):
        return "has other members in the tier"
    if len(types.virtual_functions(old)) != len(types.virtual_functions(new)):
        return "has other virtual functions in the tier"
    return None


def _measures_differ(old: Entry | None, new: Entry | None) -> str | None:
    for verb, measure in (("takes", types.size), ("is aligned to", types.alignment)):
        if (before := measure(old)) != (after := measure(new)):
            return f"{verb} {before} bytes at the baseline and {after} in the tier"
    return None


def _opaque_types(roots: Iterable[Entry]) -> set[Entry]:
    """The structs that a source defines for itself and hands out by pointer.

    One that is only ever taken as an argument was made by the caller, who must know it too.
    """
    opaque: set[Entry] = set()
    seen = set()
    # Each type, whether this code made the value, and through how many pointers it is reached.
    waiting: list[tuple[Entry | None, bool, int]] = [(root, True, 0) for root in roots]
    while waiting:
        entry, made_here, pointers = waiting.pop()
        state = (entry := plain(entry)), made_here, min(pointers, 2)
        if entry is None or state in seen:
            continue
        seen.add(state)
        if entry.tag in FUNCTIONS:
            waiting.append((entry.type, True, 0))
            for parameter in types.parameters(entry):
                waiting.append((parameter.type, "artificial" in parameter.values, 0))  # `this`
        elif entry.tag not in AGGREGATES:
            waiting.append((entry.type, made_here, pointers + (entry.tag in POINTERS)))
        elif entry.is_in_source and pointers + made_here > 1:  # `T *make()` or `make(T **)`
            opaque.add(entry)
        else:
            # A class of a header may keep a pointer to its hidden implementation.
            made_here |= not entry.is_in_source and entry.namespace != "std"
            waiting += [(own.type, made_here, 0) for own in types.members(entry)]
            waiting += [(own.type, made_here, 1) for own in types.template_arguments(entry)]
    return opaque


class Comparison:
    """Walks both builds' types side by side, from the symbols to all that these can reach."""

    def __init__(
        self,
        roots: Sequence[_Pair],
        private: Collection[str],
        opaque: Collection[Entry],
        widest: int,
    ) -> None:
        self._private, self._opaque, self._widest = private, opaque, widest
        self.differences: list[Difference] = []
        #: The baseline's structs that are laid out alike in the tier, each with a way to it.
        self.alike: dict[Entry, str] = {}
        seen = set()
        waiting = deque(roots)
        while waiting:
            pair = waiting.popleft()
            if (key := (pair.old, pair.new, pair.by_pointer)) not in seen:
                seen.add(key)
                waiting += self._compare(pair)

    def _differs(self, pair: _Pair, detail: str) -> None:
        name, outer = (shortened(types.title(own), _NAME_WIDTH) for own in (pair.inner, pair.outer))
        if outer != name:
            name = f"{name}, within {outer},"
        self.differences.append(Difference(name or "a type without a name", pair.symbol, detail))

    def _compare(self, pair: _Pair) -> Iterator[_Pair]:
        """Notes a difference, or else yields the parts to compare next."""
        old, new = plain(pair.old), plain(pair.new)
        if pair.old and pair.old.name and pair.old.tag in ("typedef", *AGGREGATES):
            pair = pair._replace(outer=pair.outer or pair.old, inner=pair.old)
        if old is None or new is None:
            return
        if old.tag in FUNCTIONS:
            yield from self._compare_functions(pair, old, new)
        elif old.tag in ("variable", "member"):
            yield pair._replace(old=old.type, new=new.type)
        elif old.tag in POINTERS and new.tag in POINTERS:
            yield pair._replace(old=old.type, new=new.type, by_pointer=True)
        elif old.is_declaration or new.is_declaration or self._is_private(pair, old):
            return
        elif detail := _measures_differ(pair.old, pair.new):
            self._differs(pair, detail)
        elif _kind(old) == _kind(new) and old.tag in AGGREGATES:
            yield from self._compare_structs(pair, old, new)
        elif old.tag == new.tag == "array_type" and types.lengths(old) == types.lengths(new):
            yield pair._replace(old=old.type, new=new.type)
        elif old.tag == new.tag == "base_type":
            if old.number("encoding") != new.number("encoding"):
                self._differs(pair, f"is {old.name} at the baseline and {new.name} in the tier")
        elif (old.tag != new.tag or old.tag == "array_type") and not _same_numbers(old, new):
            self._differs(pair, "is another kind of type in the tier")

    def _is_private(self, pair: _Pair, struct: Entry) -> bool:
        if pair.by_pointer and struct in self._opaque:
            return True
        names = (name for own in (pair.old, struct) if own for name in (own.name, types.title(own)))
        return bool(self._private) and any(name in self._private for name in names)

    def _compare_functions(self, pair: _Pair, old: Entry, new: Entry) -> Iterator[_Pair]:
        before, after = ([own, *types.parameters(own)] for own in (old, new))
        if len(before) != len(after):
            self._differs(pair, "is a function with other parameters in the tier")
            return
        for one, other in zip(before, after, strict=True):
            part = pair._replace(old=one.type, new=other.type, by_pointer=False)
            if self._widest and types.register_bytes(other.type) > self._widest:
                named = part._replace(outer=pair.outer or other.type, inner=other.type)
                self._differs(named, "is passed by value, in a register that the baseline lacks")
            else:
                yield part

    def _compare_structs(self, pair: _Pair, old: Entry, new: Entry) -> Iterator[_Pair]:
        library = libraries().get(old.namespace)
        if library and not library.may_be_shared and self._widest and types.members(old):
            self._differs(pair, f"cannot cross tiers: {library.reason}")
            return
        if detail := _members_differ(old, new):
            self._differs(pair, detail)
            return
        self.alike.setdefault(old, pair.symbol)
        before, after = types.members(old), types.members(new)
        if old.tag == "union_type":
            common = {own.name for own in before} & {own.name for own in after}
            before, after = (
                [own for own in side if own.name in common] for side in (before, after)
            )
        for one, other in zip(before, after, strict=False):
            yield pair._replace(old=one.type, new=other.type, by_pointer=False)
        for one, other in zip(*map(types.virtual_functions, (old, new)), strict=False):
            yield pair._replace(old=one, new=other)
        # A container may keep its elements behind pointers to a base class, or to bytes.
        for one, other in zip(*map(types.template_arguments, (old, new)), strict=False):
            yield pair._replace(old=one.type, new=other.type, by_pointer=True)


def outgrown_width(baseline: Target, tier: Target) -> int:
    """The bytes of the baseline's vector registers if the tier's are wider, or else 0."""
    narrow = vector_bytes(baseline)
    return narrow if vector_bytes(tier) > narrow else 0


def compare_layouts(
    baseline: DebugInfo,
    tier: DebugInfo,
    symbols: Iterable[str],
    *,
    widest: int,
    private: Collection[str] = (),
) -> Comparison:
    """Compare what the symbols reach. One that either file does not describe is passed over.

    `widest` is the tiers' `outgrown_width`. `private` names the types that, on the user's word, no
    other code looks into.
    """
    pairs = (_Pair(baseline.symbol(name), tier.symbol(name), name) for name in sorted(symbols))
    roots = [pair for pair in pairs if pair.old and pair.new]
    comparison = Comparison(roots, private, (), widest)
    if not comparison.differences:
        return comparison
    # Finding out where types are defined takes another dump, so it waits until it matters.
    opaque = _opaque_types(pair.old for pair in roots if pair.old)
    return Comparison(roots, private, opaque, widest) if opaque else comparison


def layout_error(
    differences: Sequence[Difference], tier: str, other_way_out: str
) -> ArchflagsError:
    by_type = grouped(differences, lambda difference: difference.type)
    shown = [first for first, *_ in by_type.values()][:_MOST_SHOWN]
    symbols = demangled(difference.symbol for difference in shown)
    lines = [
        f"    {own.type} {own.detail}; it is shared through {shortened(symbol, _NAME_WIDTH)}"
        for own, symbol in zip(shown, symbols, strict=True)
    ]
    if len(by_type) > len(shown):
        lines.append(f"    and {len(by_type) - len(shown):,} more")
    return ArchflagsError(
        "\n".join([f"types that other code can share differ in tier {tier}:", *lines]),
        "Give each the same definition in every tier, or pass plain pointers and lengths in its "
        f"place. {other_way_out}",
    )

"""What debug information says of a type: its name, size, alignment and parts."""

from __future__ import annotations

from collections.abc import Iterator

from archflags.tiers.layouts.dwarf import Entry

AGGREGATES = ("structure_type", "class_type", "union_type")
POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type")
FUNCTIONS = ("subprogram", "subroutine_type")
_ALIASES = ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")
_PACKS = ("GNU_formal_parameter_pack", "GNU_template_parameter_pack")
_POINTER_BYTES = 8


def plain(entry: Entry | None) -> Entry | None:
    """The type behind typedefs and qualifiers. None is `void`."""
    while entry and entry.tag in _ALIASES:
        entry = entry.type
    return entry


def title(entry: Entry | None) -> str:
    """The type's name, with its namespaces; '' if it has none."""
    while entry and not entry.name and entry.tag in _ALIASES:
        entry = entry.type
    if entry is None or not entry.name:
        return ""
    scopes = [scope.name for scope in entry.scopes() if scope.name]
    return "::".join([*reversed(scopes), entry.name])


def _children(entry: Entry, *tags: str) -> Iterator[Entry]:
    for child in entry.children:
        if child.tag in tags:
            yield child
        elif child.tag in _PACKS:
            yield from _children(child, *tags)


def members(entry: Entry) -> list[Entry]:
    """Its bases, and its fields but the static ones."""
    return [own for own in _children(entry, "member", "inheritance") if not own.is_declaration]


def parameters(function: Entry) -> list[Entry]:
    return list(_children(function.origin, "formal_parameter"))


def virtual_functions(entry: Entry) -> list[Entry]:
    return [own for own in _children(entry, "subprogram") if "virtuality" in own.values]


def template_arguments(entry: Entry) -> list[Entry]:
    return list(_children(entry, "template_type_param"))


def lengths(array: Entry) -> list[int | None]:
    """Its length in each dimension: None where only the running program knows it."""
    found = []
    for bounds in _children(array, "subrange_type"):
        last = bounds.number("upper_bound")
        found.append(bounds.number("count") if last is None else last + 1)
    return found


def size(entry: Entry | None) -> int:
    if (entry := plain(entry)) is None:
        return 0
    if (stated := entry.number("byte_size")) is not None:
        return stated
    if entry.tag != "array_type":
        return _POINTER_BYTES * (entry.tag in POINTERS)
    total = size(entry.type)
    for length in lengths(entry):
        total *= length or 0
    return total


def alignment(entry: Entry | None) -> int:
    """Debug information states only an alignment that the source asked for."""
    if entry is None:
        return 1
    if stated := entry.number("alignment"):
        return stated
    if entry.tag in AGGREGATES:
        return max(map(alignment, members(entry)), default=1)
    if "GNU_vector" in entry.values or entry.tag in ("base_type", "enumeration_type"):
        return size(entry)
    is_pointer = entry.tag in (*POINTERS, "ptr_to_member_type")
    return _POINTER_BYTES if is_pointer else alignment(entry.type)


def scalars(entry: Entry | None) -> set[str]:
    """The kinds of number that a value is made of. Anything else counts as `other`."""
    if (entry := plain(entry)) and entry.tag in AGGREGATES:
        return set().union(*(scalars(member.type) for member in members(entry)))
    if entry and entry.tag == "array_type":
        return scalars(entry.type)
    return {entry.name if entry and entry.tag == "base_type" else "other"}


def register_bytes(entry: Entry | None) -> int:
    """The width of the vector register in which a value of this type travels, or 0."""
    if (entry := plain(entry)) is None:
        return 0
    if "GNU_vector" in entry.values:
        return size(entry)
    if entry.tag == "array_type":
        widths = [register_bytes(entry.type)]
    else:
        widths = [register_bytes(member.type) for member in members(entry)]
    # Only a struct that is nothing but one vector goes in a register.
    return size(entry) if size(entry) in widths else 0


def widest_argument(function: Entry) -> int:
    """The widest vector register in which it takes an argument or returns its result."""
    return max(register_bytes(part.type) for part in (function, *parameters(function)))

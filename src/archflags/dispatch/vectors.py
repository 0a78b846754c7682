"""Finding, in debug information, the functions that take or return a wide vector by value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from archflags.binary.objects import SHF_COMPRESSED, Object
from archflags.isa.levels import Target
from archflags.toolchain.binutils import debug_info

# DW_AT_GNU_vector, as it stands in .debug_abbrev.
_VECTOR_ATTRIBUTE = b"\x87\x42"
_LINE = (
    r"(?m)^ *<(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)"
    r"|^ *<\w+> +DW_AT_(type|abstract_origin|name|linkage_name|byte_size|upper_bound|count"
    r"|GNU_vector|declaration) *:.*?(\w*)>?$"
)
_AGGREGATES = ("structure_type", "class_type", "union_type")
_INDIRECT = ("pointer_type", "reference_type", "rvalue_reference_type", "ptr_to_member_type")


class _Entry(NamedTuple):
    tag: str
    values: dict[str, str]
    children: list[_Entry]


def _register_bytes(target: Target) -> int:
    return 64 if "avx512f" in target.features else 32 if "avx" in target.features else 16


def may_hold_wide_vectors(preprocessed: str) -> bool:
    """Whether a compile with debug information is worth its time."""
    return bool(
        re.search(r"vector_size_*\s*\((?!\s*(2|4|8|16)\s*\))|ext_vector_type", preprocessed)
    )


class _Types:
    def __init__(self, dump: str) -> None:
        self.entries: dict[int, _Entry] = {}
        path: list[_Entry] = []
        for depth, offset, tag, attribute, value in re.findall(_LINE, dump):
            if tag:
                del path[int(depth) :]
                entry = self.entries[int(offset, 16)] = _Entry(tag, {}, [])
                if path:
                    path[-1].children.append(entry)
                path.append(entry)
            else:
                path[-1].values[attribute] = value

    def type_of(self, entry: _Entry) -> _Entry | None:
        reference = entry.values.get("type") or entry.values.get("abstract_origin") or ""
        return self.entries.get(int(reference, 16)) if reference.startswith("0x") else None

    def size(self, entry: _Entry | None) -> int:
        if entry is None or "byte_size" in entry.values:
            return int(entry.values["byte_size"], 0) if entry else 0
        size = self.size(self.type_of(entry))
        for bounds in (child.values for child in entry.children if child.tag == "subrange_type"):
            size *= int(bounds.get("count") or "0", 0) or int(bounds.get("upper_bound", "0"), 0) + 1
        return size

    def vector_bytes(self, entry: _Entry | None) -> int:
        """The width of the vector register in which a value of this type travels, or 0."""
        if entry is None or entry.tag in _INDIRECT:
            return 0
        if "GNU_vector" in entry.values:
            return self.size(entry)
        if entry.tag not in _AGGREGATES:
            return self.vector_bytes(self.type_of(entry))
        # Only a struct that is nothing but one vector goes in a register.
        widths = [
            self.vector_bytes(child)
            for child in entry.children
            if child.tag in ("member", "inheritance") and "declaration" not in child.values
        ]
        return self.size(entry) if self.size(entry) in widths else 0


def _parameters(function: _Entry) -> Iterator[_Entry]:
    for child in function.children:
        if child.tag == "formal_parameter":
            yield child
        elif child.tag == "GNU_formal_parameter_pack":
            yield from _parameters(child)


def wide_functions(path: Path, parsed: Object, tier: Target, baseline: Target) -> set[str]:
    """The symbols of a tier's object whose signature the baseline would read differently."""
    if _register_bytes(tier) == _register_bytes(baseline):
        return set()
    tables = (section for section in parsed.sections if section.name == ".debug_abbrev")
    if not any(_VECTOR_ATTRIBUTE in s.data or s.flags & SHF_COMPRESSED for s in tables):
        return set()
    types = _Types(debug_info(path))
    return {
        entry.values.get("linkage_name") or entry.values.get("name", "")
        for entry in types.entries.values()
        if entry.tag == "subprogram"
        and max(map(types.vector_bytes, [entry, *_parameters(entry)])) > _register_bytes(baseline)
    }

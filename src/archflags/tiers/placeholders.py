"""What a library's selector must define and look up, so that it can stand for every build.

templates/selector/library.c says how the tables are used.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from archflags.binary.file import PT_TLS, SHT_NOBITS
from archflags.binary.symbols import (
    ENTRY_SIZE,
    R_64,
    R_DTPMOD64,
    R_DTPOFF64,
    R_GLOB_DAT,
    R_JUMP_SLOT,
    STB_GLOBAL,
    STB_GNU_UNIQUE,
    STB_WEAK,
    STT_FUNC,
    STT_GNU_IFUNC,
    STT_NOTYPE,
    STT_TLS,
    Symbol,
)
from archflags.text import grouped
from archflags.tiers.binaries import HOOK, Binary, Name

_BY_ADDRESS, BY_MODULE = {R_64, R_GLOB_DAT, R_JUMP_SLOT}, {R_DTPMOD64, R_DTPOFF64}
#: What GNU ld takes for the name of a version in a script.
VERSION_NAME = re.compile(r"[A-Za-z_.$][\w.]*", re.ASCII)
_BINDINGS = {STB_GLOBAL: "global", STB_WEAK: "weak", STB_GNU_UNIQUE: "unique"}


class Defined(NamedTuple):
    """A symbol as the assembler and the version script need it."""

    label: str
    binding: str
    type: str
    size: int
    #: `name@VERSION`, for a version that is not the default.
    versioned: str | None


class Placeholder(NamedTuple):
    #: Several, if they share their address in every build.
    symbols: list[Defined]
    size: int
    alignment: int
    #: The first value of a thread-local variable; empty for zeros.
    content: bytes
    is_import_hook: bool
    name: Name


class LookupKind(Enum):
    ADDRESS, CALL, THREAD_LOCAL = range(3)


class Lookup(NamedTuple):
    """A symbol that the dynamic loader finds for the selector, and the build then borrows."""

    number: int
    name: str
    kind: LookupKind
    is_weak: bool


def thread_local_content(binary: Binary, symbol: Symbol) -> bytes:
    section, segment = binary.elf.section_number(symbol.section), binary.elf.segment(PT_TLS)
    if segment is None or section.type == SHT_NOBITS:
        return b""
    return bytes(binary.elf.span(segment.offset + symbol.value, symbol.size, "a variable"))


class Surroundings(NamedTuple):
    """Symbols, by what the other files of the same tree do with them."""

    imported: Container[str]
    #: More than one file defines them.
    contested: Container[str]
    #: A library that this one needs defines them.
    provided: Container[str]


class Library:
    """The tables for one library, from its build in each tier. The baseline's is the last."""

    def __init__(self, builds: Sequence[Binary], around: Surroundings) -> None:
        self._builds, self._around = builds, around
        self._owners = {name: build for build in builds for name in build.exports}
        self._names = sorted(filter(self._is_offered, self._owners))
        self._numbers = {name: number for number, name in enumerate(self._names)}

        placeholders = map(self._placeholder, grouped(self._names, self._addresses).values())
        kinds = grouped(placeholders, lambda placeholder: placeholder.symbols[0].type)
        self.functions = kinds.get("function", [])
        self.objects = kinds.get("object", [])
        self.thread_locals = kinds.get("tls_object", [])
        self.definitions = [self._definitions(build) for build in builds]

        wanted = sorted([*self._own_lookups(), *self._import_lookups()], key=lambda row: row[0])
        self.lookups = [Lookup(number, *row) for number, row in enumerate(wanted)]
        self.borrowings = [self._borrowings(build) for build in builds]

    def _symbol(self, name: Name) -> Symbol:
        owner = self._owners[name]
        return owner.symbols[owner.exports[name]]

    def _is_offered(self, name: Name) -> bool:
        """Whoever uses an inline function has a copy of it, and a tier may have inlined it away."""
        return (
            self._symbol(name).binding == STB_GLOBAL
            or name.text in self._around.imported
            or all(name in build.exports for build in self._builds)
        )

    def _type(self, name: Name) -> str:
        symbol = self._symbol(name)
        if symbol.type == STT_TLS:
            return "tls_object"
        is_label = symbol.type == STT_NOTYPE and self._owners[name].is_code(symbol)
        return "function" if is_label or symbol.type in (STT_FUNC, STT_GNU_IFUNC) else "object"

    def _addresses(self, name: Name) -> tuple[object, ...]:
        """What aliases have in common."""
        found = (b.symbols[b.exports[name]] if name in b.exports else None for b in self._builds)
        return self._type(name), *(symbol and (symbol.value, symbol.type) for symbol in found)

    def _placeholder(self, names: Sequence[Name]) -> Placeholder:
        symbols = [
            Defined(
                name.text if name.is_default else f"archflags_old_{self._numbers[name]}",
                _BINDINGS[self._symbol(name).binding],
                self._type(name),
                self._symbol(name).size,
                None if name.is_default else f"{name.text}@{name.version}",
            )
            for name in names
        ]
        largest = max(names, key=lambda name: self._symbol(name).size)
        owner, symbol = self._owners[largest], self._symbol(largest)
        # As linkers work it out: the section's, as far as the address bears that out.
        alignment = owner.elf.section_number(symbol.section).align or 1
        alignment = min(alignment, symbol.value & -symbol.value or alignment)
        content = thread_local_content(owner, symbol) if symbol.type == STT_TLS else b""
        is_hook = any(HOOK.fullmatch(name.text) for name in names)
        return Placeholder(symbols, symbol.size, alignment, content, is_hook, largest)

    def _definitions(self, build: Binary) -> list[tuple[int, int]]:
        """Each placeholder's place in the build's symbol table, and its name's offset there."""
        table = build.symbol_table
        rows = build.elf.rows("<I20x", table.offset, table.size // ENTRY_SIZE, "the symbol table")
        offsets = [row[0] for row in rows]
        places = (build.exports.get(one.name, 0) for one in (*self.functions, *self.objects))
        return [(place, offsets[place]) for place in places]

    def _own_lookups(self) -> Iterator[tuple[str, LookupKind, bool]]:
        """The exports that a file loaded with this one may override, to a visible effect."""
        for name in self._names:
            kind, symbol = self._type(name), self._symbol(name)
            is_used = any(b.exports.get(name) in b.relocation_types for b in self._builds)
            is_overridden = symbol.binding == STB_GLOBAL and name.text in self._around.contested
            if name.is_default and is_used and (kind != "function" or is_overridden):
                is_local = kind == "tls_object"
                yield name.text, LookupKind.THREAD_LOCAL if is_local else LookupKind.ADDRESS, False

    def _import_lookups(self) -> Iterator[tuple[str, LookupKind, bool]]:
        """The baseline's imports. Seeing them, a linker also exports them from a program."""
        baseline, offered = self._builds[-1], {name.text for name in self._names}
        for name, place in baseline.loose_imports.items():
            uses = (b.relocation_types.get(b.imports.get(name, 0), ()) for b in self._builds)
            types = set[int]().union(*uses)
            is_weak = baseline.symbols[place].binding == STB_WEAK
            if name in offered or not types:
                continue
            if types == {R_JUMP_SLOT}:
                if name not in self._around.provided:
                    yield name, LookupKind.CALL, is_weak
            elif types <= _BY_ADDRESS:
                yield name, LookupKind.ADDRESS, is_weak
            elif types <= BY_MODULE:
                yield name, LookupKind.THREAD_LOCAL, is_weak

    def _borrowings(self, build: Binary) -> list[tuple[int, int]]:
        places = {name.text: at for name, at in build.exports.items() if name.is_default}
        places |= build.loose_imports
        return sorted((places[one.name], one.number) for one in self.lookups if one.name in places)

    @property
    def versions(self) -> list[str]:
        return list({name: None for b in reversed(self._builds) for name in b.versions.values()})

    @property
    def version_script(self) -> str | None:
        """None for a library without versions that a script can spell."""
        versions = filter(VERSION_NAME.fullmatch, self.versions)
        members = grouped(self._names, lambda name: name.is_default and name.version)

        def node(version: str) -> str:
            names = "".join(f'"{name.text}"; ' for name in members.get(version, []))
            return f"{version} {{ {'global: ' * bool(names)}{names}local: archflags_old_*; }};\n"

        return "".join(map(node, versions)) or None

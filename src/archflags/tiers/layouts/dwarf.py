"""The debug information of an object or a linked file. https://dwarfstd.org/doc/DWARF5.pdf

readelf decodes it, with its relocations and compression. Its dump can be gigabytes of text, so
that stays in a file, and only the entries that are asked for become objects.
"""

from __future__ import annotations

import mmap
import os
import re
import shutil
import subprocess
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from archflags.binary.file import Buffer
from archflags.errors import ArchflagsError
from archflags.toolchain.programs import start

_HEADER = re.compile(rb"\n <(\d+)><([0-9a-f]+)>: Abbrev Number: \d+(?: \(DW_TAG_(\w+))?")
# readelf puts the form, or where a string is kept, in brackets before the value.
_VALUE = rb" *: (?:\((?:indirect|indexed|alt |offset|str|line_|data|ref|flag)[^)\n]*\):? )*(.*)"
_ATTRIBUTE = re.compile(rb"DW_AT_(\w+)" + _VALUE)
_NAME = re.compile(rb"DW_AT_(?:linkage_|MIPS_linkage_)?name" + _VALUE)
_OUTERMOST = re.compile(rb"\n <[01]><")
_FILE_TABLE = re.compile(
    rb"(?s)\n  Offset: +(\w+)\n.*?The File Name Table(.*?)\n (?:Line Number Statements|No Line)"
)
# The variants of a constructor or destructor share one description.
_VARIANT = re.compile(r"(?<=[CD])[0-4](?=[EI])")


def _dump(path: Path, part: str) -> Buffer:
    command = ["readelf", f"--debug-dump={part}", os.path.abspath(path)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    untranslated = os.environ | {"LC_ALL": "C"}
    with tempfile.TemporaryFile() as text:
        with start(command, "Install GNU binutils.", env=untranslated, **options) as readelf:
            assert readelf.stdout
            # readelf would not notice a full disk.
            shutil.copyfileobj(readelf.stdout, text)
        if readelf.returncode:
            raise ArchflagsError("readelf cannot read its debug information", file=path)
        text.flush()
        return mmap.mmap(text.fileno(), 0) if text.tell() else b""


def _key(symbol: str) -> str:
    return _VARIANT.sub("0", symbol) if symbol.startswith("_ZN") else symbol


class Entry:
    """A debugging information entry. Tags and attributes have no DW_TAG_ or DW_AT_."""

    def __init__(self, info: DebugInfo, header: re.Match[bytes]) -> None:
        self._info, self.position = info, header.start()
        self.depth, self.tag = int(header[1]), (header[3] or b"").decode()
        self._next = _HEADER.search(info.text, header.end())
        end = self._next.start() if self._next else len(info.text)
        self.values: dict[str, str] = {
            name.decode(): value.decode(errors="replace")
            for name, value in _ATTRIBUTE.findall(info.text, header.end(), end)
        }

    def number(self, attribute: str) -> int | None:
        found = re.match(r"0x[0-9a-f]+|\d+\b(?! byte)", self.values.get(attribute, ""))
        return int(found[0], 0) if found else None

    def reference(self, attribute: str) -> Entry | None:
        found = re.match(r"<0x([0-9a-f]+)>", self.values.get(attribute, ""))
        return self._info.at_offset(int(found[1], 16)) if found else None

    @cached_property
    def origin(self) -> Entry:
        """The entry that this one completes, or else itself."""
        earlier = self.reference("specification") or self.reference("abstract_origin")
        return earlier.origin if earlier else self

    @cached_property
    def type(self) -> Entry | None:
        return self.reference("type") or self.origin.reference("type")

    @property
    def name(self) -> str:
        return self.origin.values.get("name", "")

    @property
    def is_declaration(self) -> bool:
        return "declaration" in self.values

    @cached_property
    def children(self) -> list[Entry]:
        if not self._next or int(self._next[1]) <= self.depth:
            return []
        children = []
        for found in re.compile(rb"\n <%d><" % (self.depth + 1)).finditer(
            self._info.text, self._next.start()
        ):
            child = self._info.at_position(found.start())
            if not child.tag:
                break
            children.append(child)
        return children

    def scopes(self) -> Iterator[Entry]:
        """The namespaces and classes around it, innermost first."""
        position = self.origin.position
        for depth in range(self.origin.depth - 1, 0, -1):
            position = self._info.text.rfind(b"\n <%d><" % depth, 0, position)
            yield self._info.at_position(position)

    @property
    def namespace(self) -> str:
        """The outermost namespace around it, or ''."""
        outermost = self._info.outermost(self.origin)
        return outermost.name if outermost.tag == "namespace" else ""

    @property
    def file(self) -> str:
        """The last name of the file that declares it, or ''."""
        return self._info.file_of(self)

    @property
    def is_in_source(self) -> bool:
        """Whether the compiled file itself declares it, and not a header."""
        return self.file == PurePosixPath(self._info.unit_of(self).name).name


class DebugInfo:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text: Buffer | None = None
        self._by_position: dict[int, Entry] = {}
        self._by_offset: dict[int, Entry | None] = {}

    def load(self) -> Buffer:
        """Run readelf now, if it has not run, so that several files can be read at once."""
        if self._text is None:
            self._text = _dump(self._path, "info")
        return self._text

    @property
    def text(self) -> Buffer:
        return self.load()

    def at_position(self, position: int) -> Entry:
        if position not in self._by_position:
            header = _HEADER.match(self.text, position)
            assert header
            self._by_position[position] = Entry(self, header)
        return self._by_position[position]

    def at_offset(self, offset: int) -> Entry | None:
        if offset not in self._by_offset:
            self._by_offset[offset] = self._search(offset)
        return self._by_offset[offset]

    def _search(self, offset: int) -> Entry | None:
        """The dump is in the order of offsets, so it can be bisected."""
        low, high = 0, len(self.text)
        while low < high:
            middle = (low + high) // 2
            header = _HEADER.search(self.text, middle)
            if header is None or int(header[2], 16) > offset:
                high = middle
            elif int(header[2], 16) < offset:
                low = header.end()
            else:
                return self.at_position(header.start())
        return None

    @cached_property
    def _outermost(self) -> list[int]:
        return [found.start() for found in _OUTERMOST.finditer(self.text)]

    @cached_property
    def _units(self) -> list[int]:
        return [place for place in self._outermost if self.text[place + 3] == ord("0")]

    def outermost(self, entry: Entry) -> Entry:
        return self.at_position(self._outermost[bisect_right(self._outermost, entry.position) - 1])

    def unit_of(self, entry: Entry) -> Entry:
        return self.at_position(self._units[bisect_right(self._units, entry.position) - 1])

    @cached_property
    def _file_tables(self) -> dict[int, dict[int, str]]:
        return {
            int(offset, 0): {
                int(number): name.decode(errors="replace")
                for number, name in re.findall(rb"(?m)^ +(\d+)\t(?:.*(?:/|\t|\): ))?(.+)$", rows)
            }
            for offset, rows in _FILE_TABLE.findall(_dump(self._path, "rawline"))
        }

    def file_of(self, entry: Entry) -> str:
        table, number = self.unit_of(entry).number("stmt_list"), entry.number("decl_file")
        if table is None or number is None:
            return ""
        return self._file_tables.get(table, {}).get(number, "")

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for found in _NAME.finditer(self.text):
            places.setdefault(_key(found[1].decode(errors="replace")), []).append(found.start())
        return places

    def _entries(self, symbol: str) -> Iterator[tuple[Entry, bool]]:
        """Each entry of this name, and whether it is that of a global symbol."""
        key = _key(symbol)
        for place in self._named.get(key, ()):
            entry = self.at_position(self.text.rfind(b"\n <", 0, place))
            own = entry.values.get("linkage_name") or entry.values.get("MIPS_linkage_name")
            yield entry, _key(own) == key if own else "external" in entry.values

    def function(self, symbol: str) -> Entry | None:
        """The function that has this name in the symbol table, even a static one."""
        return next((own for own, _ in self._entries(symbol) if own.tag == "subprogram"), None)

    def symbol(self, name: str) -> Entry | None:
        """The global function or variable that has this name in the symbol table."""
        declaration = None
        for entry, is_global in self._entries(name):
            if is_global and entry.tag in ("subprogram", "variable", "member"):
                if not entry.is_declaration:
                    return entry
                declaration = declaration or entry
        return declaration

    def describes(self, symbol: str) -> bool:
        return self.symbol(symbol) is not None

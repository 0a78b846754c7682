"""The image of an object or an archive: its members are linked in memory, as `ld` would.

So a kernel in one member counts as guarded by the check in another.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from archflags.audit.code.image import IMPORT_SPACING, Image, Place, Ranges, Region, by_slot
from archflags.binary import file as f
from archflags.binary import symbols as s
from archflags.binary.arrays import RELOCATION, table, words
from archflags.binary.file import ElfFile, Section
from archflags.binary.symbols import R_64, R_FROM_HERE, R_THROUGH_GOT, Symbol, read_symbols

# Code, constants, variables, the global offset table and imports each get a range of addresses,
# all within the reach of a 32-bit displacement.
_CODE, _CONSTANTS, _VARIABLES, _GOT, _IMPORTS = (mib << 20 for mib in (16, 1024, 1400, 1800, 1900))
#: Data is never read, so a larger section only pretends to be this large.
_LARGEST_DATA = 1 << 20
_ABSOLUTE = (10, 11)


class _Member(NamedTuple):
    name: str | None
    elf: ElfFile
    symbols: list[Symbol]
    #: Of the sections that get loaded, by number.
    addresses: dict[int, int]

    def address(self, symbol: Symbol) -> int | None:
        base = self.addresses.get(symbol.section)
        return None if base is None else base + symbol.value % (1 << 30)


class _Linker:
    def __init__(self) -> None:
        self.code = bytearray()
        self.next = {_CONSTANTS: _CONSTANTS, _VARIABLES: _VARIABLES}
        self.members: list[_Member] = []
        #: The address and the member of each section of code.
        self.sections: list[tuple[int, str | None]] = []
        self.globals: dict[str, int] = {}
        self.imports: dict[int, str] = {}
        #: The symbols within the code, with their addresses as their values.
        self.labels: list[Symbol] = []
        self.slots, self.pointers = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        self.got = _GOT
        self.startup: list[int] = []
        self.absolute = False

    def _lay_out(self, name: str | None, elf: ElfFile, section: Section) -> int:
        if section.flags & f.SHF_EXECINSTR:
            address = _CODE + len(self.code)
            self.sections.append((address, name))
            self.code += elf.contents(section)
            self.code += b"\xcc" * (16 - len(self.code) % 16)
            return address
        changes = section.flags & f.SHF_WRITE and not section.name.startswith(".data.rel.ro")
        area = _VARIABLES if changes else _CONSTANTS
        address = self.next[area]
        self.next[area] += min(section.size, _LARGEST_DATA) // 16 * 16 + 16
        return address

    def add(self, name: str | None, elf: ElfFile) -> None:
        loaded = [x for x in elf.sections if x.flags & f.SHF_ALLOC and x.name != ".eh_frame"]
        if sum(len(elf.contents(section)) for section in elf.sections) > len(elf.data):
            raise elf.malformed("its sections overlap")
        addresses = {section.number: self._lay_out(name, elf, section) for section in loaded}
        member = _Member(name, elf, read_symbols(elf), addresses)
        self.members.append(member)
        for symbol in member.symbols:
            address = member.address(symbol)
            if address is None or symbol.type == s.STT_SECTION:
                continue
            if symbol.binding != s.STB_LOCAL:
                self.globals.setdefault(symbol.name, address)
            if address < _CODE + len(self.code):
                self.labels.append(symbol._replace(value=address, size=symbol.size % (1 << 30)))

    def _resolve(self, member: _Member, symbol: Symbol) -> int:
        if symbol.binding == s.STB_LOCAL:
            return member.address(symbol) or 0
        if symbol.name not in self.globals and symbol.section == s.SHN_COMMON:
            self.globals[symbol.name] = self.next[_VARIABLES]
            self.next[_VARIABLES] += 64
        elif symbol.name not in self.globals:
            self.globals[symbol.name] = address = _IMPORTS + IMPORT_SPACING * len(self.imports)
            self.imports[address] = symbol.name
        return self.globals[symbol.name]

    def relocate(self, member: _Member) -> None:
        elf = member.elf
        patched = [x for x in elf.sections if x.type == f.SHT_RELA and x.info in member.addresses]
        if not patched:
            return
        tables = [table(elf, RELOCATION, x.offset, x.size, "a relocation table") for x in patched]
        entries = np.frombuffer(b"".join(rows.data for rows in tables), RELOCATION)
        if entries["symbol"].max(initial=0) >= len(member.symbols):
            raise elf.malformed("a relocation names a symbol that is not there")
        owners = np.repeat([x.info for x in patched], [len(rows) for rows in tables])
        bases = np.repeat([member.addresses[x.info] for x in patched], [len(t) for t in tables])
        sites, kinds = bases + entries["offset"], entries["type"]
        values = np.array([self._resolve(member, symbol) for symbol in member.symbols])
        targets = values[entries["symbol"]]

        indirect = np.isin(kinds, R_THROUGH_GOT)
        got = self.got + 8 * np.arange(indirect.sum())
        self.got += 8 * len(got)
        self.slots.append(got)
        self.pointers.append(targets[indirect])
        targets[indirect] = got
        targets += entries["addend"]

        stored = (kinds == R_64) & (entries["offset"] < _LARGEST_DATA) & (bases >= _CONSTANTS)
        self.slots.append(sites[stored])
        self.pointers.append(targets[stored])
        lists = [x.info for x in patched if elf.sections[x.info].type == f.SHT_INIT_ARRAY]
        self.startup += targets[np.isin(owners, lists)].tolist()

        in_code = (sites >= _CODE) & (sites < _CODE + len(self.code) - 4)
        relative = in_code & (indirect | np.isin(kinds, R_FROM_HERE))
        absolute = in_code & np.isin(kinds, _ABSOLUTE)
        self.absolute |= bool(absolute.any())
        fields = words(np.frombuffer(self.code, np.uint8))
        fields[sites[relative] - _CODE] = (targets - sites)[relative]
        fields[sites[absolute] - _CODE] = targets[absolute]


def _ranges(symbols: list[Symbol]) -> Ranges:
    starts = np.array([symbol.value for symbol in symbols], np.int64)
    return Ranges(starts, starts + np.array([symbol.size for symbol in symbols], np.int64))


def objects_image(objects: list[tuple[str | None, ElfFile]]) -> Image:
    """Each object comes with its name in the archive, if it is in one."""
    linker = _Linker()
    for name, elf in objects:
        linker.add(name, elf)
    for member in linker.members:
        linker.relocate(member)
    functions = sorted(
        (
            label
            for label in linker.labels
            if label.type in (s.STT_FUNC, s.STT_GNU_IFUNC)
            or (label.type == s.STT_NOTYPE and label.binding != s.STB_LOCAL)
        ),
        key=lambda label: label.value,
    )
    known = _ranges(functions)

    def place(address: int) -> Place:
        at = bisect_right(linker.sections, address, key=lambda section: section[0])
        start, member = linker.sections[at - 1]
        before = functions[: known.starts.searchsorted(address, "right")][-1:]
        name = next((label.name for label in before if label.value >= start), None)
        return Place(name, address - start, member)

    # Weak symbols are mostly inline functions, which callers compile for themselves.
    exports = [label for label in functions if label.binding == s.STB_GLOBAL]
    slots, pointers = by_slot(np.concatenate(linker.slots), np.concatenate(linker.pointers))
    return Image(
        regions=[Region(_CODE, memoryview(linker.code))] if linker.code else [],
        functions=known,
        tables=_ranges([label for label in linker.labels if label.type == s.STT_OBJECT]),
        variables=[(_VARIABLES, _GOT)],
        slots=slots,
        pointers=pointers,
        got=np.arange(_GOT, linker.got, 8),
        imports=linker.imports,
        exports=_ranges(exports).starts,
        modules=np.empty(0, np.int64),
        resolvers=_ranges([label for label in functions if label.type == s.STT_GNU_IFUNC]).starts,
        startup=linker.startup,
        shutdown=[],
        entry=None,
        absolute=linker.absolute,
        place=place,
    )

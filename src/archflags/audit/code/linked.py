"""The image of an executable or a shared library."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import numpy as np

from archflags.audit.code.heuristics import alternatives
from archflags.audit.code.image import IMPORT_SPACING, Image, Place, Ranges, Region, by_slot
from archflags.binary import file as f
from archflags.binary.arrays import (
    Array,
    distinct,
    dynamic_symbols,
    load_relocations,
    python_entries,
    starting_with,
    static_symbols,
    table,
)
from archflags.binary.dynamic import (
    DT_FINI_ARRAY,
    DT_FINI_ARRAYSZ,
    DT_INIT,
    DT_INIT_ARRAY,
    DT_INIT_ARRAYSZ,
    DT_RELR,
    is_executable,
    read_dynamic,
)
from archflags.binary.file import ElfFile
from archflags.binary.symbols import (
    R_64,
    R_GLOB_DAT,
    R_IRELATIVE,
    R_JUMP_SLOT,
    R_RELATIVE,
    STB_LOCAL,
    STT_FUNC,
    STT_GNU_IFUNC,
    STT_NOTYPE,
    STT_OBJECT,
)
from archflags.binary.unwind import unwind_ranges

_ASKED = [f"{name}\0".encode() for name in alternatives("asked-first").split("|")]
_IN_GOT = (R_GLOB_DAT, R_JUMP_SLOT, R_IRELATIVE)
#: No program is loaded this high, so imports can have stand-in addresses from here on.
_HIGHEST = 1 << 60


def _regions(elf: ElfFile) -> list[Region]:
    """Sections leave out the headers and constants that may share a segment with the code."""
    found = [
        Region(section.address, elf.contents(section), "plt" in section.name)
        for section in elf.sections
        if section.flags & f.SHF_EXECINSTR
    ]
    if not elf.sections:
        found = [
            Region(segment.address, elf.span(segment.offset, segment.file_size, "a segment"), True)
            for segment in elf.loads
            if segment.flags & f.PF_X
        ]
    regions = sorted((region for region in found if len(region.code)), key=lambda r: r.address)
    overlap = any(a.end > b.address for a, b in pairwise(regions))
    if overlap or sum(len(region.code) for region in regions) > len(elf.data):
        raise elf.malformed("its code overlaps itself")
    return regions


def _check_addresses(elf: ElfFile) -> None:
    ends = [segment.address + segment.memory_size + segment.file_size for segment in elf.segments]
    ends += [section.address + section.size for section in elf.sections]
    if max(ends, default=0) >= _HIGHEST:
        raise elf.malformed("it has addresses that no program can have")
    for segment in elf.loads:
        elf.span(segment.offset, segment.file_size, "a segment")


def _variables(elf: ElfFile) -> list[tuple[int, int]]:
    """The writable segments, less the start that the loader makes read-only."""
    frozen = elf.segment(f.PT_GNU_RELRO)
    first = frozen.address + frozen.memory_size if frozen else 0
    writable = [segment for segment in elf.loads if segment.flags & f.PF_W]
    return [(max(s.address, first), s.address + s.memory_size) for s in writable[:8]]


def _stored_pointers(elf: ElfFile) -> tuple[Array, Array]:
    """What looks like an address in the writable data, for files that list no such relocations."""
    low = min((segment.address for segment in elf.loads), default=0)
    high = max((segment.address + segment.memory_size for segment in elf.loads), default=0)
    slots, pointers = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for segment in [segment for segment in elf.loads if segment.flags & f.PF_W][:8]:
        skip = min(-segment.address % 8, segment.file_size)
        data = table(elf, np.dtype("<i8"), segment.offset + skip, segment.file_size - skip, "data")
        places = np.flatnonzero((data > low) & (data < high))
        slots.append(segment.address + skip + 8 * places)
        pointers.append(data[places])
    return np.concatenate(slots), np.concatenate(pointers)


def _pointers(
    elf: ElfFile, tags: dict[int, int], symbols: Array, relocations: Array
) -> tuple[Array, Array]:
    if relocations["symbol"].max(initial=0) >= max(len(symbols), 1):
        raise elf.malformed("a relocation names a symbol that is not there")
    values = np.where(
        symbols["section"], symbols["value"], _HIGHEST + IMPORT_SPACING * np.arange(len(symbols))
    )
    values = np.append(0, values[1:])
    kinds = (R_64, R_GLOB_DAT, R_JUMP_SLOT, R_RELATIVE, R_IRELATIVE)
    kept = np.isin(relocations["type"], kinds)
    slots = relocations["offset"][kept]
    pointers = (values[relocations["symbol"]] + relocations["addend"])[kept]
    if elf.type == f.ET_EXEC or DT_RELR in tags:
        # Of two equal slots the first counts, so relocations win.
        stored = _stored_pointers(elf)
        slots, pointers = np.append(slots, stored[0]), np.append(pointers, stored[1])
    return by_slot(slots, pointers)


def _got(elf: ElfFile, relocations: Array, slots: Array) -> Array:
    """Rust also calls a file's own functions through the table, whose slots then name no symbol."""
    section = elf.section(".got")
    low, high = slots.searchsorted(
        [section.address, section.address + section.size] if section else [0, 0]
    )
    return distinct(relocations["offset"][np.isin(relocations["type"], _IN_GOT)], slots[low:high])


def _listed(elf: ElfFile, start: int, size: int, slots: Array, pointers: Array) -> list[int]:
    if start + size >= _HIGHEST:
        raise elf.malformed("its constructors lie outside it")
    return list(pointers[slots.searchsorted(start) : slots.searchsorted(start + size)].tolist())


def _constructors(elf: ElfFile, tags: dict[int, int], slots: Array, pointers: Array) -> list[int]:
    start, size = tags.get(DT_INIT_ARRAY, 0), tags.get(DT_INIT_ARRAYSZ, 0)
    if not tags and (section := elf.section(".init_array")):
        start, size = section.address, section.size
    first = [tags[DT_INIT]] if tags.get(DT_INIT, _HIGHEST) < _HIGHEST else []
    if DT_INIT not in tags and (section := elf.section(".init")):
        first = [section.address]
    return first + _listed(elf, start, size, slots, pointers)


def _locator(elf: ElfFile, tables: list[tuple[Array, int]]) -> Callable[[int], Place]:
    @cache
    def in_order() -> list[tuple[Array, Array, int]]:
        orders = [
            (symbols[np.argsort(symbols["value"], kind="stable")], names)
            for symbols, names in tables
        ]
        return [(symbols["value"].copy(), symbols, names) for symbols, names in orders]

    def place(address: int) -> Place:
        for starts, symbols, names in in_order():
            for symbol in symbols[: starts.searchsorted(address, "right")][-1:]:
                if address - int(symbol["value"]) < max(symbol["size"], 1):
                    return Place(elf.string(names + int(symbol["name"])), address)
        return Place(None, address)

    return place


def _cpuinfo(elf: ElfFile) -> int | None:
    section = elf.section(".rodata")
    start, end = (section.offset, section.offset + section.size) if section else (0, 0)
    at = elf.find(b"/proc/cpuinfo\0", start, end)
    # Most readers of that file only count the cores.
    flags = (b"flags\0", b"avx")
    return (
        elf.address_of(at) if at >= 0 and all(elf.find(x, start, end) >= 0 for x in flags) else None
    )


def _byte_at(elf: ElfFile, address: int) -> int | None:
    for segment in elf.loads:
        if 0 <= (offset := address - segment.address) < segment.memory_size:
            return elf.data[segment.offset + offset] if offset < segment.file_size else 0
    return None


def _of_type(symbols: Array, *kinds: int) -> Array:
    return np.asarray(symbols[np.isin(symbols["info"] & 15, kinds) & (symbols["section"] != 0)])


def _callable(symbols: Array) -> Array:
    """Functions, and the global labels of assembly that declares no types."""
    symbols = _of_type(symbols, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE)
    return np.asarray(symbols[symbols["info"] != (STB_LOCAL << 4 | STT_NOTYPE)])


def linked_image(elf: ElfFile, used: frozenset[str] | None) -> Image:
    """`used` holds all the names that other files can ask for, where those files are known."""
    _check_addresses(elf)
    dynamic = read_dynamic(elf)
    tags = dynamic.tags
    public, public_names = dynamic_symbols(elf, tags)
    private, private_names = static_symbols(elf)
    relocations = load_relocations(elf, tags)
    slots, pointers = _pointers(elf, tags, public, relocations)

    named = [(_callable(public), public_names), (_callable(private), private_names)]
    functions = np.concatenate([symbols for symbols, _ in named])
    unwound = Ranges(*unwind_ranges(elf))
    tables = _of_type(private if len(private) else public, STT_OBJECT)

    modules = python_entries(elf, public, public_names)
    is_program = is_executable(elf, dynamic)
    # Whatever else a program or a Python module exports, it does so by the way.
    exports = named[0][0][:0] if is_program or len(modules) else named[0][0]
    if used is not None:
        offsets = exports["name"].tolist()
        exports = exports[np.array([elf.string(public_names + at) in used for at in offsets], bool)]
    # With several modules in one file, an import runs only one of the entries.
    startup = _constructors(elf, tags, slots, pointers) + (
        modules.tolist() if len(modules) == 1 else []
    )
    return Image(
        regions=_regions(elf),
        functions=Ranges(
            np.append(unwound.starts, functions["value"]),
            np.append(unwound.ends, functions["value"] + functions["size"]),
        ),
        tables=Ranges(tables["value"], tables["value"] + tables["size"]),
        variables=_variables(elf),
        slots=slots,
        pointers=pointers,
        got=_got(elf, relocations, slots),
        imports={
            _HIGHEST + IMPORT_SPACING * place: elf.string(public_names + int(public["name"][place]))
            for place in np.flatnonzero(public["section"] == 0)[1:].tolist()
        },
        exports=exports["value"],
        modules=modules,
        resolvers=np.append(
            _of_type(functions, STT_GNU_IFUNC)["value"],
            relocations["addend"][relocations["type"] == R_IRELATIVE],
        ),
        startup=startup,
        shutdown=_listed(
            elf, tags.get(DT_FINI_ARRAY, 0), tags.get(DT_FINI_ARRAYSZ, 0), slots, pointers
        ),
        entry=elf.entry if is_program and elf.entry < _HIGHEST else None,
        absolute=elf.type == f.ET_EXEC,
        place=_locator(elf, named),
        is_asked_first=any(len(starting_with(elf, public, public_names, name)) for name in _ASKED),
        cpuinfo=partial(_cpuinfo, elf),
        data=partial(_byte_at, elf),
    )

"""The big tables as numpy arrays, for files with a million symbols."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from archflags.binary.dynamic import (
    DT_GNU_HASH,
    DT_HASH,
    DT_JMPREL,
    DT_PLTRELSZ,
    DT_RELA,
    DT_RELASZ,
    DT_STRTAB,
    DT_SYMTAB,
    table_offset,
)
from archflags.binary.file import SHT_DYNSYM, SHT_SYMTAB, ElfFile

Array = NDArray[Any]

SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("value", "<i8"),
        ("size", "<i8"),
    ]
)
RELOCATION = np.dtype([("offset", "<i8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])


def table(elf: ElfFile, dtype: np.dtype[Any], offset: int, size: int, what: str) -> Array:
    return np.frombuffer(elf.span(offset, size, what), dtype, size // dtype.itemsize)


def words(data: Array) -> Array:
    """A view in which item `i` is the signed 32-bit word that starts at byte `i`."""
    return np.ndarray((max(len(data) - 3, 0),), "<i4", data, strides=(1,))


def places_in(ordered: Array, values: Array) -> Array:
    """The index of each value in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(values), -1)
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[places] == values, places, -1)


def distinct(*arrays: Array) -> Array:
    """The values in order, each once: numpy's own `unique` hashes, which is far slower."""
    values = np.sort(np.concatenate(arrays))
    return np.asarray(values[np.diff(values, prepend=values[:1] - 1) != 0])


def static_symbols(elf: ElfFile) -> tuple[Array, int]:
    """The table that `strip` removes, and the file offset of its names."""
    for section in elf.sections:
        if section.type == SHT_SYMTAB:
            symbols = table(elf, SYMBOL, section.offset, section.size, "the symbol table")
            return symbols, elf.section_number(section.link).offset
    return np.empty(0, SYMBOL), 0


def _dynamic_symbol_count(elf: ElfFile, tags: dict[int, int]) -> int:
    for section in elf.sections:
        if section.type == SHT_DYNSYM:
            return section.size // SYMBOL.itemsize
    # Without section headers, only the hash tables tell.
    what = "the hash table"
    if DT_HASH in tags:
        return int(elf.unpack("<4xI", table_offset(elf, tags, DT_HASH), what)[0])
    offset = table_offset(elf, tags, DT_GNU_HASH)
    bucket_count, first_hashed, bloom_size = elf.unpack("<III", offset, what)
    offset += 16 + 8 * bloom_size
    last = int(table(elf, np.dtype("<u4"), offset, 4 * bucket_count, what).max(initial=0))
    if last < first_hashed:
        return int(first_hashed)
    chains = offset + 4 * (bucket_count - first_hashed)
    while not elf.unpack("<I", chains + 4 * last, what)[0] & 1:
        last += 1
    return last + 1


def dynamic_symbols(elf: ElfFile, tags: dict[int, int]) -> tuple[Array, int]:
    """The table that the loader uses, and the file offset of its names."""
    if DT_SYMTAB not in tags:
        return np.empty(0, SYMBOL), 0
    size = _dynamic_symbol_count(elf, tags) * SYMBOL.itemsize
    symbols = table(elf, SYMBOL, table_offset(elf, tags, DT_SYMTAB), size, "the symbol table")
    return symbols, table_offset(elf, tags, DT_STRTAB)


def load_relocations(elf: ElfFile, tags: dict[int, int]) -> Array:
    """What the loader applies, or what a static executable applies to itself."""
    places = [
        (table_offset(elf, tags, tag), tags[size])
        for tag, size in ((DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ))
        if tags.get(size)
    ]
    if not tags:
        own = [section for section in elf.sections if section.name in (".rela.plt", ".rela.dyn")]
        places = [(section.offset, section.size) for section in own[:2]]
    tables = [table(elf, RELOCATION, *place, "the relocation table") for place in places]
    return np.concatenate([np.empty(0, RELOCATION), *tables])


def starting_with(elf: ElfFile, symbols: Array, names: int, prefix: bytes) -> Array:
    """The addresses of the defined symbols whose names start so."""
    data = np.frombuffer(elf.data, np.uint8)
    symbols = symbols[symbols["section"] != 0]
    for place, letter in enumerate(prefix):
        letters = data.take(symbols["name"].astype(np.int64) + (names + place), mode="clip")
        symbols = symbols[letters == letter]
    return np.asarray(symbols["value"])


def python_entries(elf: ElfFile, symbols: Array, names: int) -> Array:
    """The `PyInit_` functions among the dynamic symbols."""
    return starting_with(elf, symbols, names, b"PyInit_")

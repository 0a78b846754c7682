"""Code and what points into it, in the same shape for linked files, objects and archives."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from archflags.binary.arrays import Array, places_in

#: Between the stand-in addresses of imports, so that a field of one is not taken for the next.
IMPORT_SPACING = 256


class Region(NamedTuple):
    address: int
    code: memoryview
    #: It may be a procedure linkage table.
    has_stubs: bool = False

    @property
    def end(self) -> int:
        return self.address + len(self.code)


class Ranges(NamedTuple):
    starts: Array
    ends: Array


class Place(NamedTuple):
    """An address as a person would look it up."""

    function: str | None
    address: int
    #: The object, within an archive.
    member: str | None = None


class Image(NamedTuple):
    #: In order, and apart.
    regions: list[Region]
    #: Known to be code. An empty range marks an entry whose end is unknown.
    functions: Ranges
    #: Known to be data, although it lies among the code.
    tables: Ranges
    #: The data that can change while the program runs.
    variables: list[tuple[int, int]]
    #: The addresses, in order, that hold a pointer once loaded, and those pointers.
    slots: Array
    pointers: Array
    #: The slots, in order, of the global offset table.
    got: Array
    #: In order, a stand-in address for each symbol that another file defines.
    imports: dict[int, str]
    #: What other code may call.
    exports: Array
    #: The `PyInit_` functions of a Python module.
    modules: Array
    #: IFUNC resolvers, each of which stands for the function that it picks.
    resolvers: Array
    #: What runs when the file is loaded, and when it is unloaded.
    startup: list[int]
    shutdown: list[int]
    #: A program's entry point.
    entry: int | None
    #: Its code may hold addresses as plain numbers.
    absolute: bool
    place: Callable[[int], Place]
    #: Finds the address of the name `/proc/cpuinfo`, in a file that looks for features there.
    cpuinfo: Callable[[], int | None] = lambda: None
    #: The byte that the file has for an address, where that is known.
    data: Callable[[int], int | None] = lambda _: None
    #: It is a plug-in whose loader asks it whether the CPU can run it.
    is_asked_first: bool = False

    def pointer_at(self, slot: int) -> int | None:
        place = int(self.slots.searchsorted(min(slot, 1 << 62)))
        found = place < len(self.slots) and self.slots[place] == slot
        return int(self.pointers[place]) if found else None

    def fixed_pointer(self, slot: int) -> int | None:
        """The pointer at this address, unless the code may replace it."""
        pointer = self.pointer_at(slot)
        if pointer is None or not self.holds_variable(slot):
            return pointer
        return pointer if places_in(self.got, np.array([slot]))[0] >= 0 else None

    @property
    def first_import(self) -> int:
        return next(iter(self.imports), 1 << 62)

    @property
    def end(self) -> int:
        """Past all that a displacement can mean. Only an object's imports lie within that reach."""
        last_import = next(reversed(self.imports), 0) + IMPORT_SPACING
        ends = [self.regions[-1].end, *(end for _, end in self.variables), *(self.slots[-1:] + 8)]
        return int(max(*ends, last_import if last_import < 1 << 31 else 0))

    def holds_variable(self, address: int) -> bool:
        return any(start <= address < end for start, end in self.variables)

    def is_variable(self, addresses: Array) -> Array:
        found = np.zeros(len(addresses), bool)
        for start, end in self.variables:
            found |= (addresses >= start) & (addresses < end)
        return found

    def through_slots(self, addresses: Array) -> Array:
        """Each address, or the pointer that is stored there."""
        places = places_in(self.slots, addresses)
        return (
            np.where(places >= 0, self.pointers[places], addresses)
            if len(self.slots)
            else addresses
        )

    def in_code(self, addresses: Array) -> Array:
        edges = np.array([(region.address, region.end) for region in self.regions], np.int64)
        return np.asarray(np.searchsorted(edges.ravel(), addresses, "right") & 1, bool)

    def bytes_at(self, addresses: Array) -> Array:
        """The byte of code at each address, in order, or 0."""
        found = np.zeros(len(addresses), np.uint8)
        for region in self.regions:
            low, high = addresses.searchsorted([region.address, region.end])
            code = np.frombuffer(region.code, np.uint8)
            found[low:high] = code[addresses[low:high] - region.address]
        return found


def by_slot(slots: Array, pointers: Array) -> tuple[Array, Array]:
    order = np.argsort(slots, kind="stable")
    return slots[order], pointers[order]

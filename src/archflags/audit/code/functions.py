"""The code cut into functions, and what each of them needs."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from operator import attrgetter

import numpy as np
from iced_x86 import Code, Decoder, DecoderError, Instruction

from archflags.audit.code.image import Image
from archflags.audit.code.opcodes import needs, opcode_table
from archflags.audit.code.sweep import CALL, Sweep
from archflags.elf.arrays import Array, distinct, places_in
from archflags.elf.instructions import LONGEST
from archflags.isa.features import Features

#: This much is decoded whatever the sweep says: all of a small file, and a sample of a large one.
_SAMPLE_BYTES = 1 << 18
#: Up to this much code, the rules can afford to look into every function.
_SMALL_FILE = 1 << 20
_ALIGNMENT, _LONG_FUNCTION = 16, 1024
_code = attrgetter("code")


def _covered(starts: Array, ends: Array, addresses: Array) -> Array:
    order = np.argsort(starts)
    reach = np.append(0, np.maximum.accumulate(ends[order]))
    return np.asarray(addresses < reach[np.searchsorted(starts[order], addresses, "right")])


@cache
def _groups_with(features: Features) -> Array:
    return np.array([not features.isdisjoint(group) for group in opcode_table().groups])


class Functions:
    """Functions go by their number, in the order of their addresses.

    Where neither unwind data nor a symbol gives the bounds, the stretch from one known entry to
    the next counts as a function, although part of it may be data.
    """

    def __init__(self, image: Image, swept: Sweep) -> None:
        self.image = image
        self._region_starts = [region.address for region in image.regions]
        starts, ends = image.functions
        sound = (
            (ends >= starts) & image.in_code(starts) & image.in_code(np.maximum(ends - 1, starts))
        )
        starts, ends = starts[sound], ends[sound]
        called = swept.targets[(swept.uses == CALL) & (swept.targets != swept.sites + 5)]
        pointed = np.concatenate([image.pointers, image.startup, [image.entry or 0]]).astype(
            np.int64
        )
        called, pointed = (self._uncovered(starts, ends, found) for found in (called, pointed))
        entries = distinct(starts, pointed, called[self._may_start(called)])

        tables = [edges[image.in_code(image.tables.starts)] for edges in image.tables]
        edges = [edge for region in image.regions for edge in (region.address, region.end)]
        cuts = distinct(entries, ends, *tables, np.array(edges))
        first, last = cuts[:-1], cuts[1:]
        entered, bounded = places_in(entries, first) >= 0, _covered(starts, ends, first)
        padding = (last - first < _ALIGNMENT) & ~entered & ~bounded
        kept = image.in_code(first) & ~padding & (bounded | ~_covered(tables[0], tables[1], first))
        self.starts, self.ends = first[kept], last[kept]
        #: Something is known to call it.
        self.entered = entered[kept]
        #: All of it is known to be code.
        self.bounded = bounded[kept]
        self.sizes = self.ends - self.starts

        self._opcodes, self._groups = swept.opcodes, swept.groups
        self._suspects: dict[Features, Array] = {}
        self._needs: dict[int, Features] = {}
        self.is_small = bool(self.sizes.sum() <= _SMALL_FILE)
        self.sample = self._sample()

    def _uncovered(self, starts: Array, ends: Array, addresses: Array) -> Array:
        addresses = distinct(addresses)
        return np.asarray(
            addresses[self.image.in_code(addresses) & ~_covered(starts, ends, addresses)]
        )

    def _may_start(self, addresses: Array) -> Array:
        """A stray E8 byte looks like a call, but seldom of a place where a function could start."""
        back = [self.image.bytes_at(addresses - distance) for distance in (1, 2, 5)]
        after_end = (
            np.isin(back[0], (0xC3, 0xCC, 0x90)) | (back[1] == 0xEB) | (back[2] & 0xFE == 0xE8)
        )
        return np.asarray(after_end | (addresses % _ALIGNMENT == 0))

    def _sample(self) -> list[int]:
        if self.sizes.sum() <= 2 * _SAMPLE_BYTES:
            return list(range(len(self.starts)))
        modest = np.flatnonzero(self.sizes <= _SAMPLE_BYTES >> 6)
        return list(modest[:: int(self.sizes[modest].sum()) // _SAMPLE_BYTES + 1].tolist())

    def __len__(self) -> int:
        return len(self.starts)

    def owners(self, addresses: Array) -> Array:
        """The function that holds each address, or -1."""
        places = np.searchsorted(self.starts, addresses, "right") - 1
        return np.where(addresses < np.append(self.ends, 0)[places], places, -1)

    def owner(self, address: int) -> int | None:
        place = int(self.starts.searchsorted(address, "right")) - 1
        return place if place >= 0 and address < self.ends[place] else None

    @cached_property
    def entries(self) -> dict[int, int]:
        """Each function by its start."""
        return dict(zip(self.starts.tolist(), range(len(self)), strict=True))

    def _code(self, start: int, end: int) -> bytes:
        region = self.image.regions[bisect_right(self._region_starts, start) - 1]
        return bytes(region.code[start - region.address : end - region.address])

    def decoder(self, start: int, end: int) -> Decoder:
        return Decoder(64, self._code(start, end), ip=start)

    def decode(self, function: int) -> Decoder:
        return self.decoder(int(self.starts[function]), int(self.ends[function]))

    def instructions(self, function: int) -> Iterator[Instruction]:
        """In the order of their addresses, without the half instruction that padding may end in."""
        decoder = self.decode(function)
        for instruction in decoder:
            if decoder.last_error != DecoderError.NO_MORE_BYTES:
                yield instruction

    def needs(self, function: int) -> Features:
        if function not in self._needs:
            codes = set(map(_code, self.decode(function)))
            if Code.INVALID in codes:
                codes = set(map(_code, self.instructions(function)))
            self._needs[function] = frozenset().union(*map(needs, codes))
        return self._needs[function]

    def suspects(self, features: Features) -> Array:
        """The functions that may need any of these features. No other function does."""
        if features not in self._suspects:
            sites = self._opcodes[_groups_with(features)[self._groups]]
            found = sites.searchsorted(self.starts) < sites.searchsorted(self.ends)
            found[self.sample] = [not features.isdisjoint(self.needs(one)) for one in self.sample]
            self._suspects[features] = np.flatnonzero(found)
        return self._suspects[features]

    @cached_property
    def features(self) -> Features:
        """All that the code may need."""
        groups = [
            opcode_table().groups[group] for group in np.flatnonzero(np.bincount(self._groups))
        ]
        return frozenset().union(
            *map(self.needs, self.sample), *(groups if len(self.sample) < len(self) else ())
        )

    def _may_need(self, function: int, features: Features) -> bool:
        """For a long function with few opcodes in question, decode only the way up to each."""
        start, end = int(self.starts[function]), int(self.ends[function])
        if function in self._needs or end - start < _LONG_FUNCTION:
            return True
        low, high = self._opcodes.searchsorted((start, end))
        sites = self._opcodes[low:high][_groups_with(features)[self._groups[low:high]]]
        if len(sites) * _LONG_FUNCTION > 4 * (end - start):
            return True
        code = self._code(start, end)
        for site in sites.tolist():
            call = site - start
            # A call of a known function is sure to be an instruction.
            while (call := code.rfind(0xE8, 0, call)) > 0:
                if (
                    start
                    + call
                    + 5
                    + int.from_bytes(code[call + 1 : call + 5], "little", signed=True)
                    in self.entries
                ):
                    break
            codes = set(map(_code, Decoder(64, code[max(call, 0) : site - start + LONGEST])))
            if any(not features.isdisjoint(needs(found)) for found in codes):
                return True
        return False

    def uses(self, function: int, features: Features) -> bool:
        """Whether a suspect does need any of these features."""
        return self._may_need(function, features) and not features.isdisjoint(self.needs(function))

    def needing(self, features: Features) -> Iterator[int]:
        """The functions that need any of these features, each decoded only when asked for."""
        return (found for found in self.suspects(features).tolist() if self.uses(found, features))

    def first_use(self, function: int, features: Features) -> Instruction:
        return next(
            found
            for found in self.instructions(function)
            if not features.isdisjoint(needs(found.code))
        )

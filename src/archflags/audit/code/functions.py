"""What each function needs, with as little decoding as will tell."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from operator import attrgetter

import numpy as np
from iced_x86 import Code, Decoder, DecoderError, Instruction

from archflags.audit.code.bounds import covered, find_bounds
from archflags.audit.code.image import Image, Ranges
from archflags.audit.code.opcodes import CPUID, UNDECODABLE, needs, opcode_table
from archflags.audit.code.sweep import sweep
from archflags.binary.arrays import Array
from archflags.binary.instructions import LONGEST
from archflags.isa.features import Features

#: This much is decoded whatever the sweep says: all of a small file, and a sample of a large one.
_SAMPLE_BYTES = 1 << 18
#: Up to this much code, the rules can afford to look into every function.
_SMALL_FILE = 1 << 20
#: Decoding that starts amid an instruction falls into step within a few more, long before this.
_RUN_UP = 192
#: The bytes of every kind of padding between functions.
_PADDING = bytes.fromhex("00 0f 1f 2e 40 44 66 80 84 90 cc")
_code = attrgetter("code")

#: Ranges of addresses, each as its start and its end.
Spans = Sequence[tuple[int, int]]


@cache
def _groups_with(features: Features) -> Array:
    return np.array([not features.isdisjoint(group) for group in opcode_table().groups])


class Functions:
    """Functions go by their number, in the order of their addresses."""

    def __init__(self, image: Image, trusted: Spans = ()) -> None:
        self.image = image
        self._region_starts = [region.address for region in image.regions]
        self.is_small = sum(len(region.code) for region in image.regions) <= _SMALL_FILE
        self.starts, self.ends, self.entered, self.bounded = find_bounds(
            image, thorough=self.is_small
        )
        self.sizes = self.ends - self.starts
        spans = Ranges(*np.array(trusted, np.int64).reshape(-1, 2).T)
        #: The caller vouches for its instructions. What it calls is still judged.
        self.trusted = covered(spans, self.starts) & covered(spans, self.ends - 1)
        self.sample = self._sample()
        nothing: list[Array] = [np.empty(0, np.int64)] * 2
        self._opcodes, self._groups = nothing if len(self.sample) == len(self) else sweep(image)
        self._suspects: dict[Features, Array] = {}
        self._needs: dict[int, Features] = {}

    def _sample(self) -> list[int]:
        if self.sizes.sum() <= 2 * _SAMPLE_BYTES:
            return list(range(len(self.starts)))
        modest = np.flatnonzero(self.sizes <= _SAMPLE_BYTES >> 6)
        return list(modest[:: int(self.sizes[modest].sum()) // _SAMPLE_BYTES + 1].tolist())

    def __len__(self) -> int:
        return len(self.starts)

    def owner(self, address: int) -> int | None:
        place = int(self.starts.searchsorted(address, "right")) - 1
        return place if place >= 0 and address < self.ends[place] else None

    @cached_property
    def entries(self) -> dict[int, int]:
        """Each function by its start."""
        return dict(zip(self.starts.tolist(), range(len(self)), strict=True))

    def _range(self, function: int) -> tuple[int, int]:
        return int(self.starts[function]), int(self.ends[function])

    def around(self, instruction: Instruction) -> tuple[int, int]:
        """The start and the end of the function that holds an instruction."""
        function = self.owner(instruction.ip)
        return (instruction.ip, instruction.next_ip) if function is None else self._range(function)

    def lacks(self, instruction: Instruction, missing: Features) -> bool:
        """Whether an instruction needs a missing feature, and nobody vouches for it."""
        if not (lacked := missing & needs(instruction.code)):
            return False
        function = self.owner(instruction.ip)
        return function is None or not lacked.isdisjoint(self.needs(function))

    def _code(self, start: int, end: int) -> bytes:
        region = self.image.regions[bisect_right(self._region_starts, start) - 1]
        return bytes(region.code[start - region.address : end - region.address])

    def decoder(self, start: int, end: int) -> Decoder:
        return Decoder(64, self._code(start, end), ip=start)

    def decode(self, function: int) -> Decoder:
        return self.decoder(*self._range(function))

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
                is_padding = not self._code(*self._range(function)).strip(_PADDING)
                codes = set() if is_padding else set(map(_code, self.instructions(function)))
            found = frozenset[str]().union(*map(needs, codes))
            if CPUID in found:
                # PCRE2 tries `lzcnt` to see whether the CPU takes it for `bsr`.
                found -= {"lzcnt"}
            self._needs[function] = found & {CPUID} if self.trusted[function] else found
        return self._needs[function]

    def suspects(self, features: Features) -> Array:
        """The functions that may need any of these features. No other function does."""
        if features not in self._suspects:
            sites = (
                self._opcodes[_groups_with(features)[self._groups]]
                if len(self._groups)
                else self._opcodes
            )
            found = sites.searchsorted(self.starts) < sites.searchsorted(self.ends)
            found[self.sample] = [not features.isdisjoint(self.needs(one)) for one in self.sample]
            self._suspects[features] = np.flatnonzero(found)
        return self._suspects[features]

    @cached_property
    def features(self) -> Features:
        """All that the code may need."""
        swept = np.flatnonzero(np.bincount(self._groups)).tolist()
        groups = (opcode_table().groups[group] for group in swept)
        return frozenset().union(*map(self.needs, self.sample), *groups)

    def _may_need(self, function: int, features: Features) -> bool:
        """For a long function with few opcodes in question, decode only the way up to each."""
        start, end = self._range(function)
        if function in self._needs or end - start < 4 * _RUN_UP or UNDECODABLE in features:
            return True
        low, high = self._opcodes.searchsorted((start, end))
        sites = self._opcodes[low:high][_groups_with(features)[self._groups[low:high]]]
        if 2 * _RUN_UP * len(sites) > end - start:
            return True
        for site in sites.tolist():
            code = self._code(max(site - _RUN_UP, start), min(site + LONGEST, end))
            near = map(needs, set(map(_code, list(Decoder(64, code))[-LONGEST:])) - {Code.INVALID})
            if not all(map(features.isdisjoint, near)):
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

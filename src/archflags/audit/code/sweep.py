"""Where the code may hold an opcode that needs a feature: the places that are worth decoding."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from archflags.audit.code.chunks import Chunk, over_chunks
from archflags.audit.code.image import Image
from archflags.audit.code.opcodes import EVEX, LEGACY, VEX, XOP, opcode_table
from archflags.binary.arrays import Array

_MANDATORY_PREFIX = np.zeros(256, np.uint8)
_MANDATORY_PREFIX[[0xF3, 0xF2]] = 2, 3


def _legacy(table: Array, chunk: Chunk) -> tuple[Array, Array]:
    data, interesting = chunk.data, table[LEGACY, 1].any(axis=0)
    interesting[[0x38, 0x3A]] = True
    at = chunk.where(chunk.body == 0x0F)
    at = at[interesting[data[at + 1]]]
    second, before = data[at + 1], data[at - 1]
    has_rex, is_long = before & 0xF0 == 0x40, second & 0xFD == 0x38
    prefix = _MANDATORY_PREFIX[np.where(has_rex, data[at - 2], before)]
    opcode_map = np.where(is_long, second >> 1 & 1 | 2, 1)
    return at, table[LEGACY, opcode_map, prefix, np.where(is_long, data[at + 2], second)]


def _others(table: Array, chunk: Chunk) -> Iterator[tuple[Array, Array]]:
    data, body, paired = chunk.data, chunk.body, chunk.body & 0xFE
    places = chunk.where((paired == 0xC4) | (body == 0x62) | (body == 0x8F) | (paired == 0x9E))
    first = data[places]
    at = places[first == 0xC5]
    yield at, table[VEX, 1, data[at + 1] & 3, data[at + 2]]
    for lead, encoding in ((0xC4, VEX), (0x8F, XOP)):
        at = places[first == lead]
        yield at, table[encoding, data[at + 1] & 31, data[at + 2] & 3, data[at + 3]]
    at = places[first == 0x62]
    at = at[data[at + 2] & 4 != 0]
    yield at, table[EVEX, data[at + 1] & 15, data[at + 2] & 3, data[at + 4]]
    # Compilers put `sahf` only after `fnstsw %ax`, and `lahf` only after `seto %al`.
    at = places[first & 0xFE == 0x9E]
    at = at[data[at - 1] & 0xDF == 0xC0]
    yield at, table[LEGACY, 0, 0, data[at]]


def _look(table: Array, chunk: Chunk) -> tuple[Array, Array]:
    found = [_legacy(table, chunk), *_others(table, chunk)]
    places, groups = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(groups)
    kept = kept[np.argsort(places[kept], kind="stable")]
    return places[kept] + chunk.base, groups[kept]


def sweep(image: Image) -> list[Array]:
    """The addresses, in order, and the group of each in the opcode table."""
    return over_chunks(image, partial(_look, opcode_table().group_of))

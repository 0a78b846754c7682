"""One numpy pass over the code, to find where it is worth decoding.

The pass does not know where instructions start. So it finds every real opcode and reference, and
some that are only bytes within another instruction. Decoding tells them apart later.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from archflags.audit.code.image import IMPORT_SPACING, Image, Region
from archflags.audit.code.opcodes import EVEX, LEGACY, VEX, XOP, opcode_table
from archflags.elf.arrays import Array, words

_CHUNK, _MARGIN, _THREADS = 1 << 19, 8, 2
CALL, JUMP, ADDRESS, LOAD, STORE = range(5)


def _lookup(values: dict[int, int], default: int = 0) -> Array:
    result = np.full(256, default, np.uint8)
    result[list(values)] = list(values.values())
    return result


_PREFIX = _lookup({0xF3: 2, 0xF2: 3})
#: By the opcode before a RIP-relative operand: its use, and the immediate that follows it.
_STORES = (0x09, 0x11, 0x29, 0x7F, 0x87, 0x88, 0x89, 0xB1, 0xC6, 0xC7, 0xD6)
_USE = _lookup({0x8D: ADDRESS} | dict.fromkeys(_STORES, STORE), LOAD)
_IMMEDIATE = _lookup(
    dict.fromkeys((0x80, 0x83, 0xBA, 0xC6, 0xF6), 1) | dict.fromkeys((0x81, 0xC7, 0xF7), 4)
)


class Sweep(NamedTuple):
    #: Where an opcode that needs something may lie, in order, and its place in the opcode table's groups.
    opcodes: Array
    groups: Array
    #: Where the code may refer to an address, that address, and how.
    sites: Array
    targets: Array
    uses: Array


def _opcodes(data: Array, body: Array, escapes: Array) -> tuple[Array, Array]:
    table = opcode_table().group_of
    found = []

    interesting = table[LEGACY, 1].any(axis=0)
    interesting[[0x38, 0x3A]] = True
    at = escapes[interesting[data[escapes + 1]]]
    second, before = data[at + 1], data[at - 1]
    prefix = _PREFIX[np.where(before & 0xF0 == 0x40, data[at - 2], before)]
    long = second & 0xFD == 0x38
    opcode = np.where(long, data[at + 2], second)
    found.append((at, table[LEGACY, np.where(long, second >> 1 & 3 | 2, 1), prefix, opcode]))

    # 8F is XOP; the 9F beside it is `lahf`, and 9E is `sahf`.
    at = (
        np.flatnonzero(
            (body & 0xFE == 0xC4) | (body == 0x62) | (body == 0x8F) | (body & 0xFE == 0x9E)
        )
        + _MARGIN
    )
    first = data[at]
    two = at[first == 0xC5]
    found.append((two, table[VEX, 1, data[two + 1] & 3, data[two + 2]]))
    for lead, encoding in ((0xC4, VEX), (0x8F, XOP)):
        three = at[first == lead]
        found.append(
            (three, table[encoding, data[three + 1] & 31, data[three + 2] & 3, data[three + 3]])
        )
    four = at[first == 0x62]
    four = four[data[four + 2] & 4 != 0]
    found.append((four, table[EVEX, data[four + 1] & 15, data[four + 2] & 3, data[four + 3]]))
    # Compilers put `sahf` only after `fnstsw %ax`, and `lahf` after `seto %al`.
    one = at[first & 0xFE == 0x9E]
    one = one[data[one - 1] & 0xDF == 0xC0]
    found.append((one, table[LEGACY, 0, 0, data[one]]))

    places, groups = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(groups)
    kept = kept[np.argsort(places[kept], kind="stable")]
    return places[kept], groups[kept]


def _references(
    data: Array, body: Array, escapes: Array, base: int, absolute: bool
) -> list[tuple[Array, Array, Array]]:
    """Each is the place of the byte before a displacement, the address meant, and the use."""
    fields = words(data)
    direct = np.flatnonzero(body & 0xFE == 0xE8) + _MARGIN
    conditional = escapes[data[escapes + 1] & 0xF0 == 0x80] + 1
    at = np.append(direct, conditional)
    found = [(at, at + (base + 5) + fields[at + 1], (data[at] != 0xE8).view(np.uint8))]

    at = np.flatnonzero(body == 0xEB) + _MARGIN
    found.append(
        (at, at + (base + 2) + data[at + 1].view(np.int8), np.full(len(at), JUMP, np.uint8))
    )

    at = np.flatnonzero(body & 0xC7 == 0x05) + _MARGIN
    opcode = data[at - 1]
    uses = _USE[opcode]
    through = opcode == 0xFF
    uses[through] = np.where(data[at[through]] == 0x15, CALL, JUMP)
    found.append((at, at + (base + 5) + fields[at + 1] + _IMMEDIATE[opcode], uses))
    if absolute:
        at = (
            np.flatnonzero((body & 0xF8 == 0xB8) | (data[_MARGIN - 1 : -_MARGIN - 1] == 0xC7))
            + _MARGIN
        )
        found.append((at, fields[at + 1].astype(np.int64), np.full(len(at), ADDRESS, np.uint8)))
    return found


def _sweep_chunk(image: Image, reach: tuple[int, int], chunk: tuple[Region, int]) -> Sweep:
    region, start = chunk
    code = np.frombuffer(region.code, np.uint8)
    size = min(_CHUNK, len(code) - start)
    data = np.zeros(size + 2 * _MARGIN, np.uint8)
    around = code[max(start - _MARGIN, 0) : start + size + _MARGIN]
    data[0 if start else _MARGIN :][: len(around)] = around
    body, base = data[_MARGIN:-_MARGIN], region.address + start - _MARGIN

    escapes = np.flatnonzero(body == 0x0F) + _MARGIN
    opcodes, groups = _opcodes(data, body, escapes)
    references = _references(data, body, escapes, base, image.absolute)
    sites, targets, uses = map(np.concatenate, zip(*references, strict=True))
    kept = np.flatnonzero((targets >= reach[0]) & (targets < reach[1]))
    return Sweep(opcodes + base, groups, sites[kept] + base, targets[kept], uses[kept])


def sweep(image: Image) -> Sweep:
    ends = [image.regions[-1].end, *(end for _, end in image.variables)]
    # An object's imports lie within reach of its code, and a linked file's do not.
    ends += [address + IMPORT_SPACING for address in image.imports if address < 1 << 31]
    reach = (image.regions[0].address, max(ends))
    chunks = [(r, start) for r in image.regions for start in range(0, len(r.code), _CHUNK)]
    opcode_table()
    with ThreadPoolExecutor(_THREADS) as pool:
        parts = list(pool.map(partial(_sweep_chunk, image, reach), chunks))
    return Sweep(*map(np.concatenate, zip(*parts, strict=True)))

"""What the code calls, and which addresses it uses, found without decoding it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from archflags.audit.code.chunks import Chunk, over_chunks
from archflags.audit.code.image import Image, Ranges
from archflags.binary.arrays import Array, distinct, places_in, words

CALL, JUMP, ADDRESS, LOAD, STORE = range(5)

#: By the opcode before a RIP-relative operand: its use, and the immediate that follows it.
_USE, _IMMEDIATE = np.full(256, LOAD, np.uint8), np.zeros(256, np.uint8)
_USE[0x8D], _USE[0xFF] = ADDRESS, JUMP
_USE[[0x09, 0x11, 0x29, 0x7F, 0x87, 0x88, 0x89, 0xB0, 0xB1, 0xC6, 0xC7, 0xD6]] = STORE
_IMMEDIATE[[0x80, 0x83, 0xBA, 0xC6, 0xF6]] = 1
_IMMEDIATE[[0x81, 0xC7, 0xF7]] = 4
#: What may come before the jump of a stub, nearest first: `bnd`, `mov $n,%r11d` and `endbr64`.
_STUB_OPENINGS = ((b"\xf2", 1), (b"\x41\xbb", 6), (b"\xf3\x0f\x1e\xfa", 4))


class References(NamedTuple):
    """Three columns: a function's number, what it refers to, and how."""

    users: Array
    targets: Array
    uses: Array


def call_targets(image: Image) -> Array:
    def look(chunk: Chunk) -> tuple[Array]:
        at = chunk.where(chunk.body == 0xE8)
        # `movl $0,-0x18(%rbp)` would pass for a call of the next instruction.
        targets = distinct(chunk.relative(at[words(chunk.data)[at + 1] != 0]))
        return (targets[image.in_code(targets)],)

    return distinct(*over_chunks(image, look))


def uses_of(image: Image, address: int) -> Array:
    """The places in the code that may refer to one address."""

    def look(chunk: Chunk) -> tuple[Array]:
        found = [at[targets == address] for at, targets, _ in _candidates(chunk, image.absolute)]
        return (np.concatenate(found) + chunk.base,)

    return over_chunks(image, look)[0]


def find_stubs(image: Image) -> dict[int, int]:
    """Where each entry of the procedure linkage table leads."""

    def look(chunk: Chunk) -> tuple[Array, Array]:
        at = chunk.where(chunk.body == 0x25)
        at = at[(chunk.data[at - 1] == 0xFF) & (places_in(image.got, chunk.relative(at)) >= 0)]
        leads, starts = image.through_slots(chunk.relative(at)), [at - 1]
        for opening, length in _STUB_OPENINGS:
            before = chunk.data[(starts[-1] - length)[:, None] + np.arange(len(opening))]
            starts.append(starts[-1] - length * (before == list(opening)).all(axis=1))
        return np.concatenate(starts) + chunk.base, np.tile(leads, len(starts))

    starts, leads = over_chunks(image, look)
    return dict(zip(starts.tolist(), leads.tolist(), strict=True))


def _candidates(chunk: Chunk, absolute: bool) -> Iterator[tuple[Array, Array, Array]]:
    """Places, the addresses that they mean, and the uses."""
    data, body = chunk.data, chunk.body
    escapes = chunk.where(body == 0x0F)
    conditional = escapes[data[escapes + 1] & 0xF0 == 0x80] + 1
    for at in (chunk.where(body & 0xFE == 0xE8), conditional):
        yield at, chunk.relative(at), (data[at] != 0xE8).view(np.uint8)
    at = chunk.where(body == 0xEB)
    yield at, at + (chunk.base + 2) + data[at + 1].view(np.int8), np.full(len(at), JUMP, np.uint8)
    at = chunk.where(body & 0xC7 == 0x05)
    opcode = data[at - 1]
    yield at, chunk.relative(at) + _IMMEDIATE[opcode], _USE[opcode]
    if absolute:
        for at in (chunk.where(body & 0xF8 == 0xB8), chunk.where(body == 0xC7) + 1):
            yield at, words(data)[at + 1].astype(np.int64), np.full(len(at), ADDRESS, np.uint8)


def _look(image: Image, functions: Ranges, stubs: Array, chunk: Chunk) -> tuple[Array, ...]:
    at, targets, uses = map(np.concatenate, zip(*_candidates(chunk, image.absolute), strict=True))
    # The function of each byte of the chunk, or -1.
    low, high = functions.starts.searchsorted([chunk.base, chunk.base + len(chunk.data)])
    edges = np.concatenate([[0], functions.starts[low:high] - chunk.base, [len(chunk.data)]])
    users = np.repeat(np.arange(low - 1, high, dtype=np.int32), np.diff(edges))[at]
    outside = (targets < functions.starts[users]) | (targets >= functions.ends[users])
    kept = np.flatnonzero(outside & (users >= 0) & (targets > 0) & (targets < image.end))
    # Looking up in order is several times faster.
    kept = kept[np.argsort(targets[kept])]
    users, targets, uses = users[kept], targets[kept], uses[kept]

    stub = places_in(stubs[0], targets)
    # `lea` gives a slot's own address. A store counts, as it decides whether the pointer stays.
    meant = np.where(uses == ADDRESS, targets, image.through_slots(targets))
    meant[stub >= 0] = stubs[1, stub[stub >= 0]]
    used = places_in(functions.starts, meant).astype(np.int32)
    targets = np.where((stub >= 0) | (places_in(image.got, targets) >= 0), meant, targets)
    data = image.is_variable(targets) | (targets >= image.first_import)
    code = used >= 0
    if chunk.has_stubs:
        # A stub only passes on what other code refers to. Elsewhere such a jump is a tail call.
        code &= places_in(stubs[0], at[kept] + (chunk.base - 1)) < 0
    return users[code], used[code], uses[code], users[data], targets[data], uses[data]


def find_references(
    image: Image, functions: Ranges, stubs: dict[int, int]
) -> tuple[References, References]:
    """Those to functions, by number, and those to variables and imports, by address."""
    table = np.array(sorted(stubs.items()), np.int64).reshape(-1, 2).T.copy()
    columns = over_chunks(image, partial(_look, image, functions, table))
    return References(*columns[:3]), References(*columns[3:])

"""Passes of numpy over the code, in pieces that fit the cache, on two threads.

Such a pass does not know where instructions start. So it finds every real instance of what it
looks for, and some that are only bytes within other instructions.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from archflags.audit.code.image import Image, Region
from archflags.binary.arrays import Array, words

_SIZE, _MARGIN, _THREADS = 1 << 19, 16, 2


class Chunk(NamedTuple):
    #: With a margin on both sides, so that any neighbour of a byte can be read.
    data: Array
    #: The address of `data[0]`.
    base: int
    has_stubs: bool

    @property
    def body(self) -> Array:
        return self.data[_MARGIN:-_MARGIN]

    @staticmethod
    def where(mask: Array) -> Array:
        """The places in `data` at which a test of `body` holds."""
        return np.flatnonzero(mask) + _MARGIN

    def relative(self, at: Array) -> Array:
        """The address meant by the 32-bit displacement that follows each of these places."""
        return np.asarray(at + (self.base + 5) + words(self.data)[at + 1])


def _chunk(region: Region, start: int) -> Chunk:
    code = np.frombuffer(region.code, np.uint8)
    size = min(_SIZE, len(code) - start)
    data = np.zeros(size + 2 * _MARGIN, np.uint8)
    around = code[max(start - _MARGIN, 0) : start + size + _MARGIN]
    data[0 if start else _MARGIN :][: len(around)] = around
    return Chunk(data, region.address + start - _MARGIN, region.has_stubs)


def over_chunks(image: Image, look: Callable[[Chunk], tuple[Array, ...]]) -> list[Array]:
    """Each of the arrays that `look` returns, joined over all the code."""
    places = [(one, start) for one in image.regions for start in range(0, len(one.code), _SIZE)]
    # The pool starts no thread until it is used, which pays only for several full chunks.
    with ThreadPoolExecutor(_THREADS) as pool:
        each = pool.map if len(places) > len(image.regions) else map
        parts = list(each(lambda place: look(_chunk(*place)), places))
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

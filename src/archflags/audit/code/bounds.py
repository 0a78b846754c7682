"""The code cut into functions.

Where neither unwind data nor a symbol gives the bounds, the stretch from one known entry to the
next counts as a function, although part of it may be data.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from archflags.audit.code.image import Image, Ranges
from archflags.audit.code.references import call_targets
from archflags.binary.arrays import Array, distinct, places_in

_ALIGNMENT = 16
#: Any file has a few bytes of start-up code without bounds, which are not worth a search for calls.
_LONG_STRETCH = 512


class Bounds(NamedTuple):
    starts: Array
    ends: Array
    #: Something is known to call it.
    entered: Array
    #: All of it is known to be code.
    bounded: Array


def covered(ranges: Ranges, addresses: Array) -> Array:
    order = np.argsort(ranges.starts, kind="stable")
    reach = np.append(0, np.maximum.accumulate(ranges.ends[order]))
    return np.asarray(addresses < reach[np.searchsorted(ranges.starts[order], addresses, "right")])


def _within_code(image: Image, ranges: Ranges) -> Ranges:
    starts, ends = ranges
    sound = (ends >= starts) & image.in_code(starts) & image.in_code(np.maximum(ends - 1, starts))
    return Ranges(starts[sound], ends[sound])


def _may_start(image: Image, addresses: Array) -> Array:
    """A stray E8 byte looks like a call, but seldom of a place where a function could start."""
    one, two, five, six = (image.bytes_at(addresses - distance) for distance in (1, 2, 5, 6))
    after_end = np.isin(one, (0xC3, 0xCC, 0x90)) | (two == 0xEB) | (five & 0xFE == 0xE8)
    after_end |= (six == 0xFF) & (five == 0x25)
    return np.asarray(after_end | (addresses % _ALIGNMENT == 0))


def _cut(image: Image, known: Ranges, more_entries: Array) -> Bounds:
    tables = _within_code(image, image.tables)
    entries = distinct(known.starts, more_entries[~covered(known, more_entries)])
    edges = np.array([(region.address, region.end) for region in image.regions]).ravel()
    cuts = distinct(entries, known.ends, *tables, edges)
    starts, ends = cuts[:-1], cuts[1:]
    entered, bounded = places_in(entries, starts) >= 0, covered(known, starts)
    padding = (ends - starts < _ALIGNMENT) & ~entered
    kept = image.in_code(starts) & (bounded | ~(padding | covered(tables, starts)))
    return Bounds(starts[kept], ends[kept], entered[kept], bounded[kept])


def find_bounds(image: Image, *, thorough: bool) -> Bounds:
    known = _within_code(image, image.functions)
    pointed = distinct(image.pointers, np.array([*image.startup, image.entry or 0], np.int64))
    pointed = pointed[image.in_code(pointed)]
    if not thorough:
        bounds = _cut(image, known, pointed)
        if not ((bounds.ends - bounds.starts > _LONG_STRETCH) & ~bounds.bounded).any():
            return bounds
    called = call_targets(image)
    return _cut(image, known, np.append(pointed, called[_may_start(image, called)]))

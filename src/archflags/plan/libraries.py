"""What is known of libraries that change with the tier: the rows of libraries.txt."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from archflags.files import read_table
from archflags.isa.levels import Target


class Library(NamedTuple):
    may_be_shared: bool
    pins: list[str]
    reason: str


@cache
def libraries() -> dict[str, Library]:
    """By namespace."""
    return {
        namespace: Library(shared == "yes", pins.split(), reason)
        for namespace, shared, pins, reason in read_table(__file__, "libraries.txt")
    }


def vector_bytes(target: Target) -> int:
    """The width of the target's widest vector register."""
    return 64 if "avx512f" in target.features else 32 if "avx" in target.features else 16

"""Small pieces of wording and parsing that all layers share."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Version = tuple[int, ...]
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def shortened_list(names: Iterable[str], most: int = 5) -> str:
    """`a, b, c and 7 more`: a list that stays short however long its input is."""
    listed = list(names)
    if len(listed) <= most:
        return ", ".join(listed)
    return f"{', '.join(listed[:most])} and {len(listed) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """The rows as lines, with their cells aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def shortened(text: str, width: int) -> str:
    """A user's text as one printable line of at most `width` characters."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: width + 1])
    return line if len(line) <= width else f"{line[: width - 3]}..."


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by their key, in the order first seen."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def parse_version(text: str) -> Version:
    """The numbers of `2.36` or `GLIBCXX_3.4.30`."""
    return tuple(map(int, re.findall(r"[0-9]{1,9}", text)))


def show_version(version: Version) -> str:
    return ".".join(map(str, version))

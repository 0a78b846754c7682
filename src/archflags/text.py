"""Small pieces of wording that reports and errors share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def some(names: Iterable[str], most: int = 5) -> str:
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

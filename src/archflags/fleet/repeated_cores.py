"""Most of a large /proc/cpuinfo repeats its first core, and comparing is cheaper than parsing."""

from __future__ import annotations

import re

# A line that is followed by another label, so it holds a whole list.
_FLAGS_LINE = rb"\nflags[ \t]*:[^\n]*\n(?=[^\n:]*:)"
_NEXT_CORE = rb"\n\r?\nprocessor[ \t]*:"
# How much two blocks may differ in length through their numbers. No other list fits in so little.
_SLACK = 24
_MOST_CORES = 8192


def without_repeated_cores(data: bytes) -> bytes:
    """The text without each core's block that has the flags and the size of the one before."""
    flags_line, next_core = re.compile(_FLAGS_LINE), re.compile(_NEXT_CORE)
    kept = []
    position = 0
    for _ in range(_MOST_CORES):
        flags = flags_line.search(data, position)
        following = flags and next_core.search(data, flags.end())
        if not (flags and following):
            break
        kept.append(data[position : following.start()])
        position = _end_of_repeats(data, flags, following)
    return b"".join([*kept, data[position:]])


def _end_of_repeats(data: bytes, flags: re.Match[bytes], following: re.Match[bytes]) -> int:
    line, boundary, end = flags[0], following[0], following.start()
    label, blank_line = line[:6], boundary[: boundary.index(b"p")]
    head = flags.start() - data.rfind(b"processor", max(0, flags.start() - 1024), flags.start())
    tail = end - flags.start()
    least_head, least_tail = max(head - _SLACK, 1), max(tail - _SLACK, len(line))
    while data.startswith(boundary, end):
        at = data.find(label, end + least_head, end + head + _SLACK)
        if at < 0 or not data.startswith(line, at):
            break
        blank = data.find(blank_line, at + least_tail, at + tail + _SLACK)
        if blank < 0:
            break
        end = blank
    return end

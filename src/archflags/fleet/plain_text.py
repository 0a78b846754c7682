"""From a tool's output, as it was saved or pasted, to plain text."""

from __future__ import annotations

import os
import re
from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.files import MIB, read_bytes

TEXT_LIMIT = 2 * MIB

_JSON_FIELD = (
    r'"field":\s*"([^":]*):?",\s*"data":\s*(?:null|")((?<=")[^"]*|)"?'
    r'[\s{}\[\],]*(?:"children":[\s\[{]*)?'
)


def read_saved(path: Path, limit: int) -> bytes:
    # A FIFO would block, and a device may never end.
    if not os.path.isfile(path) and os.path.exists(path):
        raise ArchflagsError("it is not a regular file", "Save the output in a file.", path)
    return read_bytes(path, limit)


def tidied(text: str) -> str:
    """With Unix line ends, plain spaces and none of a terminal's colours."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
    return text.replace("\N{NO-BREAK SPACE}", " ")


def plain_text(data: bytes) -> str:
    """A capture as `label: value` lines."""
    data = without_repeated_cores(data)
    if b"\0" in data:
        raise ArchflagsError("it is not UTF-8 text", "Save it as UTF-8, not as UTF-16.")
    if len(data) > TEXT_LIMIT:
        raise ArchflagsError(
            f"it is over the limit of {TEXT_LIMIT // MIB} MiB, not counting cores that repeat",
            "Capture the host with `archflags probe`.",
        )
    # Only translated labels are not ASCII, and nothing depends on them.
    text = tidied(data.decode("utf-8-sig", "replace")).replace("\N{FULLWIDTH COLON}", ":")
    if ">" in text:
        text = re.sub(r"(?m)^ ?>(?: ?>)* ?", "", text)
    if '"field"' in text:
        # A pattern also reads the `lscpu -J` that has a prompt above it or has lost its end.
        text = re.sub(_JSON_FIELD, _as_line, text)
    if "machdep.cpu." in text:
        text = text.replace(" = ", ": ")
    return text


def _as_line(field: re.Match[str]) -> str:
    label = field[1].replace("\n", "")
    return f"\n{label}: {field[2]}\n\n"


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

"""From a capture as it was saved or pasted to plain `label: value` lines."""

from __future__ import annotations

import re

from archflags.errors import ArchflagsError

_FLAGS_LABEL = b"\nflags\t\t: "
_NEXT_CORE = b"\n\nprocessor\t: "
# How much a core's block may differ in length from the first one's, through its numbers.
_BLOCK_SLACK = 24


def plain_text(data: bytes) -> str:
    if b"\0" in data:
        raise ArchflagsError("it is not UTF-8 text", "Save it as UTF-8, not as UTF-16.")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Only translated labels are not ASCII, and nothing depends on them.
    text = _without_repeated_cores(data).decode("utf-8-sig", "replace")
    if not text.isascii():
        text = text.replace("\N{FULLWIDTH COLON}", ":").replace("\N{NO-BREAK SPACE}", " ")
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
    if ">" in text:
        text = re.sub(r"(?m)^ ?>(?: ?>)* ?", "", text)
    if '"field"' in text:
        # A pattern also reads the `lscpu -J` that has a prompt above it or has lost its end.
        pairs = re.findall(r'"field":\s*"([^"]*)",\s*"data":\s*"([^"]*)|^([^"]{40,})', text, re.M)
        text = "\n".join(
            f"{label.rstrip(': ')}: {value}" if label else rest for label, value, rest in pairs
        )
    if "machdep.cpu." in text:
        text = text.replace(" = ", ": ")
    return text


def _without_repeated_cores(data: bytes) -> bytes:
    """/proc/cpuinfo without the blocks that have the first one's flags and size.

    That is nearly all of a large file, and comparing costs far less than parsing.
    """
    first = data.find(_FLAGS_LABEL)
    start = data.find(_NEXT_CORE, first)
    if first < 0 or start < 0:
        return data
    flags = data[first : data.index(b"\n", first + 1) + 1]
    if not data[first + len(flags) :][:40].partition(b"\n")[0].count(b":"):
        return data  # The list is wrapped, so one line does not stand for it.
    head = first - data.rfind(_NEXT_CORE[2:], 0, first)
    tail = start - first - len(flags)
    kept = start
    while data.startswith(_NEXT_CORE, start):
        at = data.find(_FLAGS_LABEL, start + head - _BLOCK_SLACK, start + head + _BLOCK_SLACK + 16)
        if at < 0 or not data.startswith(flags, at):
            break
        near = at + len(flags) + tail
        end = data.find(b"\n\n", near - _BLOCK_SLACK, near + _BLOCK_SLACK)
        if end < 0:
            break
        start = end
    return data[:kept] + data[start:]

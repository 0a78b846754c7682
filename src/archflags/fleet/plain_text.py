"""From a capture as it was saved or pasted to plain `label: value` lines."""

from __future__ import annotations

import re

from archflags.errors import ArchflagsError
from archflags.files import MIB
from archflags.fleet.repeated_cores import without_repeated_cores

TEXT_LIMIT = 2 * MIB

_JSON_FIELD = (
    r'"field":\s*"([^":]*):?",\s*"data":\s*(?:null|")((?<=")[^"]*|)"?'
    r'[\s{}\[\],]*(?:"children":[\s\[{]*)?'
)


def plain_text(data: bytes) -> str:
    data = without_repeated_cores(data)
    if b"\0" in data:
        raise ArchflagsError("it is not UTF-8 text", "Save it as UTF-8, not as UTF-16.")
    if len(data) > TEXT_LIMIT:
        raise ArchflagsError(
            f"it is over the limit of {TEXT_LIMIT // MIB} MiB, not counting cores that repeat",
            "Capture the host with `archflags probe`.",
        )
    # Only translated labels are not ASCII, and nothing depends on them.
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = text.replace("\N{FULLWIDTH COLON}", ":").replace("\N{NO-BREAK SPACE}", " ")
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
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

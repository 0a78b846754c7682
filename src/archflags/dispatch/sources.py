"""The sources that can be dispatched, and what each one is in a tier once it is preprocessed."""

from __future__ import annotations

import re
from pathlib import Path

from archflags.toolchain.suffixes import ASSEMBLY, CXX, FORTRAN

SUFFIXES = (".c", *CXX, *FORTRAN, *ASSEMBLY)

#: The preprocessed text of a source and of each header that it includes, by the file's path.
Text = dict[str, str]

_LINE_MARK = re.compile(r'(?m)^# \d+ "(.*)".*\n')


def is_fortran(source: Path) -> bool:
    return source.suffix in FORTRAN


def by_file(preprocessed: str) -> Text:
    # With -P there are no marks, and all of it comes first.
    pieces = ["", *_LINE_MARK.split(preprocessed)]
    files: dict[str, list[str]] = {}
    for file, piece in zip(pieces[::2], pieces[1::2], strict=True):
        if not piece.isspace():
            files.setdefault(file, []).append(piece)
    return {file: text for file, own in files.items() if (text := "".join(own))}


def may_hold_wide_vectors(text: Text) -> bool:
    wide = re.compile(r"vector_size_*\s*\((?!\s*(2|4|8|16)\s*\))|ext_vector_type")
    return any(map(wide.search, text.values()))

"""One depfile for all tiers: a header may be included by one tier alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from archflags.cache import cache_folder
from archflags.files import replacing

_WORD = re.compile(rb"(?:\\.|[^\s\\])+")


def _escaped(path: str | os.PathLike[str]) -> bytes:
    return re.sub(rb"[ #]", rb"\\\g<0>", os.fsencode(path)).replace(b"$", b"$$")


def write_depfile(path: Path, parts: Iterable[Path], more: Iterable[Path] = ()) -> None:
    """Join the compilers' depfiles into a single rule, since CMake reads only the first."""
    targets: dict[bytes, None] = {}
    inputs: dict[bytes, None] = {}
    # The rules of -MP, which keep Make going when a header has been removed.
    empty_rules: dict[bytes, None] = {}
    for part in parts:
        first, *others = part.read_bytes().replace(b"\\\n", b" ").splitlines() or [b""]
        made, _, read = (first + b" ").partition(b": ")
        targets |= dict.fromkeys(_WORD.findall(made))
        inputs |= dict.fromkeys(_WORD.findall(read))
        empty_rules |= dict.fromkeys(filter(None, others))
    inputs |= dict.fromkeys(map(_escaped, more))
    # The launchers' own headers are in the cache, which may be emptied or written at any time.
    ours = _escaped(cache_folder()) + b"/"
    # A Fortran module may be made by one source and read by the next.
    kept = [name for name in inputs if not name.startswith(ours) and name not in targets]
    rules = [b" ".join(targets) + b": " + b" \\\n ".join(kept)]
    rules += [rule for rule in empty_rules if not rule.startswith(ours)]
    with replacing(path) as scratch:
        scratch.write_bytes(b"\n".join(rules) + b"\n")

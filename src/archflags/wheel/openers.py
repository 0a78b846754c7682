"""What a wheel's Python code shows of the libraries that it opens by path."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from archflags.wheel.archive import Files

_OPENS = re.compile(rb"CDLL|PyDLL|[cp]y?dll\b|LoadLibrary|load_library|dlopen")


class Opened(NamedTuple):
    libraries: frozenset[str]
    #: Something is opened with RTLD_GLOBAL, to lend its symbols to files loaded later.
    globally: bool


def find_opened(files: Files, libraries: Iterable[str]) -> Opened:
    """A library counts if some code opens libraries, and it or any other code names this one."""
    sources = [path.read_bytes() for name, path in files.items() if name.endswith(".py")]
    openers = b"\n".join(filter(_OPENS.search, sources))
    if not openers:
        return Opened(frozenset(), globally=False)
    everything = b"\n".join(sources)

    def is_named(library: str) -> bool:
        stem = posixpath.basename(library).partition(".")[0].encode()
        bare = re.escape(stem.removeprefix(b"lib"))
        return stem in everything or bool(re.search(rb"""["']%b["']|\*\.so""" % bare, openers))

    return Opened(frozenset(filter(is_named, libraries)), b"RTLD_GLOBAL" in openers)

"""What a wheel's Python code shows of the libraries that it opens by path."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from archflags.tiers.builder import Files

_OPENS = re.compile(r"CDLL|PyDLL|\b(c|py)dll\b|LoadLibrary|load_library|dlopen")
# Prose has spaces, so docstrings and messages don't count.
_STRING = re.compile(r"""["']([^"'\s]{1,200})["']""")
_ADDS_PREFIX = re.compile(r"""["'/]lib(["'{%])|load_library""")


def opens_libraries(sources: Iterable[Path]) -> bool:
    """Whether a project's Python code may open a library by path."""
    code = (path.read_text("latin-1") for path in sources if path.suffix == ".py")
    return any(map(_OPENS.search, code))


def _file_names(sources: Iterable[str]) -> set[str]:
    return set(map(posixpath.basename, set().union(*map(_STRING.findall, sources))))


def _stem(file: str) -> str:
    return re.split(r"[.{%]", file, maxsplit=1)[0]


def opened_libraries(files: Files, libraries: Collection[str]) -> set[str]:
    """A library counts if some code opens libraries, and it or any other code names this one."""
    sources = [path.read_text("latin-1") for name, path in files.items() if name.endswith(".py")]
    openers = list(filter(_OPENS.search, sources))
    if not openers or not libraries:
        return set()
    stems = set(map(_stem, _file_names(sources)))
    stems |= {f"lib{name}" for name in _file_names(filter(_ADDS_PREFIX.search, openers))}
    patterns = [name for name in _file_names(openers) if "*" in name and re.search("so|lib", name)]

    def is_named(library: str) -> bool:
        file = posixpath.basename(library)
        return _stem(file) in stems or any(fnmatchcase(file, pattern) for pattern in patterns)

    return set(filter(is_named, libraries))

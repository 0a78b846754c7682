"""Telling what earlier builds left in a project from what its build needs."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from pathlib import Path, PurePosixPath

from archflags.binary.archive import ARCHIVE_MAGIC, THIN_MAGIC, read_members
from archflags.binary.file import ET_DYN, ET_EXEC, MAGIC, ElfFile, map_file
from archflags.binary.symbols import STT_FILE, read_symbols
from archflags.errors import ArchflagsError
from archflags.toolchain.suffixes import is_assembly, is_source

_FOLDERS = {"__pycache__", "CMakeFiles", "_skbuild", ".eggs", ".tox", ".nox"}
# CACHEDIR.TAG marks Cargo's target folder, and many tools' caches.
_MARKS = ("CMakeCache.txt", "meson-private", "CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")
_PROJECT_FILES = ("CMakeLists.txt", "pyproject.toml", "setup.py")
_SETUPTOOLS = re.compile(r"lib|(lib|temp|bdist|src)\.\w+-.*|scripts-[\d.]+")
_FILES = re.compile(
    r"CMakeCache\.txt|\.ninja_(log|deps)|config\.cache|.*\.(l[oa]|[gp]ch|(abi3|cpython-[\w-]+)\.so)"
)
_START_FILES = re.compile(r"|S?crt\w*\.[co]|init\.c|abi-note\.c")


def _holds_only_output(folder: Path) -> bool:
    suffixes = {path.suffix for path in folder.iterdir() if path.name != ".gitignore"}
    return ".whl" in suffixes and suffixes <= {".whl", ".gz"}


def is_stale_folder(folder: Path) -> bool:
    if folder.name in _FOLDERS:
        return True
    if folder.parent.name == "build" and _SETUPTOOLS.fullmatch(folder.name):
        return True
    if _holds_only_output(folder):
        return True
    marked = any((folder / mark).exists() for mark in _MARKS)
    return marked and not any((folder / name).exists() for name in _PROJECT_FILES)


def _stem(name: str) -> str:
    return PurePosixPath(name).name.partition(".")[0]


def source_stems(paths: Iterable[Path]) -> set[str]:
    """The names that objects take from these files. A header may well be a vendor's library's."""
    names = (path.name for path in paths)
    return {_stem(n) for n in names if is_source(n) or is_assembly(n) or n.endswith(".rs")}


def _parts(path: Path) -> list[str]:
    """The names of the sources or objects that a compiled file was made from, if it tells."""
    data = map_file(path)
    if data[: len(ARCHIVE_MAGIC)] in (ARCHIVE_MAGIC, THIN_MAGIC):
        return [member.name for member in read_members(data, str(path))]
    if path.suffix == ".o":
        return [path.name]
    if data[: len(MAGIC)] != MAGIC:
        return []
    named = [s.name for s in read_symbols(ElfFile(data, str(path))) if s.type == STT_FILE]
    own = [name for name in named if not _START_FILES.fullmatch(name)]
    return own or [path.name.removeprefix("lib")]


def is_linked_file(path: Path) -> bool:
    with path.open("rb") as stream:
        header = stream.read(17)
    return header.startswith(MAGIC) and header[-1] in (ET_EXEC, ET_DYN)


def is_stale_file(path: Path, stems: Container[str]) -> bool:
    """A library that was not compiled from the project's own sources is an input, and stays."""
    if _FILES.fullmatch(path.name):
        return True
    if not re.fullmatch(r"[^.]+|.*\.(o|a|so(\.\d+)*)", path.name):
        return False
    try:
        parts = _parts(path)
    except ArchflagsError:
        return False
    # A vendor's library may share a name such as util.c by chance.
    return bool(parts) and 2 * sum(_stem(part) in stems for part in parts) >= len(parts)

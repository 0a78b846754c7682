"""The few changes to a tier's linked file. Each is made in place, and moves nothing."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from archflags.binary.dynamic import (
    DT_FINI,
    DT_FINI_ARRAY,
    DT_FINI_ARRAYSZ,
    DT_INIT,
    DT_INIT_ARRAY,
    DT_INIT_ARRAYSZ,
    DT_RPATH,
    DT_RUNPATH,
    DT_STRTAB,
    table_offset,
)
from archflags.binary.file import PT_DYNAMIC
from archflags.binary.symbols import ENTRY_SIZE, STB_WEAK, STT_FUNC
from archflags.errors import ArchflagsError
from archflags.runtime.manifest import DEFERRED_TAGS
from archflags.tiers.binaries import Binary
from archflags.toolchain.binutils import demangled

_STV_PROTECTED = b"\3"
_DEFERRED = (DT_INIT, DT_FINI, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, DT_FINI_ARRAY, DT_FINI_ARRAYSZ)


@contextmanager
def writable(path: Path) -> Iterator[None]:
    """Install steps leave files read-only, and a write takes away the setuid bit."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | stat.S_IWUSR)
    yield
    path.chmod(mode)


def patch(path: Path, changes: Mapping[int, bytes]) -> None:
    with writable(path), path.open("r+b") as stream:
        for offset, data in changes.items():
            os.pwrite(stream.fileno(), data, offset)


def hand_over(library: Binary, borrowed: Iterable[int]) -> None:
    """Leave a build's constructors, destructors and these imported symbols to its selector."""
    elf, changes = library.elf, {}
    if segment := elf.segment(PT_DYNAMIC):
        entries = elf.rows("<Q8x", segment.offset, segment.file_size // 16, "the dynamic section")
        for number, (tag,) in enumerate(entries):
            if tag in _DEFERRED:
                changes[segment.offset + 16 * number] = struct.pack("<Q", DEFERRED_TAGS + tag)
    for place in set(borrowed) & set(library.imports.values()):
        info = STB_WEAK << 4 | library.symbols[place].type
        changes[library.symbol_table.offset + ENTRY_SIZE * place + 4] = bytes([info])
    patch(library.path, changes)


def keep_own_templates(library: Binary) -> None:
    """Bind a C++ build to its own template code, where a program's baseline copy would win.

    That copy is slower, and may expect data to be packed for another width of vector.
    """
    weak = {
        place: symbol.name
        for place, symbol in enumerate(library.symbols)
        if symbol.section and (symbol.binding, symbol.type) == (STB_WEAK, STT_FUNC)
    }
    table = library.symbol_table
    templates = (
        place
        for place, name in zip(weak, demangled(weak.values()), strict=True)
        if ">" in name.partition("(")[0]
    )
    patch(library.path, {table.offset + ENTRY_SIZE * at + 5: _STV_PROTECTED for at in templates})


def set_run_path(binary: Binary, folders: Sequence[str]) -> None:
    """Replace its RPATH or RUNPATH by one that is no longer."""
    tags, text = binary.dynamic.tags, os.fsencode(":".join(folders)) + b"\0"
    names = table_offset(binary.elf, tags, DT_STRTAB)
    starts = [names + tags[tag] for tag in (DT_RPATH, DT_RUNPATH) if tag in tags]
    if any(binary.elf.find(b"\0", start, start + len(text) - 1) >= 0 for start in starts):
        raise ArchflagsError(
            f"{binary.name} looks for its libraries in the folder where it was built",
            "Link it with an $ORIGIN run path, or install it under $DESTDIR.",
        )
    patch(binary.path, dict.fromkeys(starts, text))

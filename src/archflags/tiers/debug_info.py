"""The debug information by which libraries' types are compared: keeping it, and taking it out.

With $ARCHFLAGS_TYPES set, the launcher adds -g to the compiles that may go into a library.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from archflags.binary.file import SHT_NOBITS, ElfFile, open_elf
from archflags.binary.symbols import STB_GLOBAL, read_symbols
from archflags.errors import ArchflagsError
from archflags.launcher.events import Event
from archflags.tiers.binaries import Binary, is_privileged
from archflags.tiers.edits import writable
from archflags.tiers.folders import files_below
from archflags.toolchain.programs import run

#: The files that describe a library's types, under names that are the same in every tier.
Descriptions = Mapping[str, Path]

# GCC records its options, and the launcher's -g comes with -fno-var-tracking.
_OWN_DEBUG_OPTION = re.compile(rb"GNU (?![^\0]*-fno-var-tracking)[^\0]* -g")


def _has_debug_info(elf: ElfFile) -> bool:
    return elf.section(".debug_info") is not None


def _described_parts(scratch: Path) -> dict[Path, set[str]]:
    """The objects and libraries of a build that have debug information, with what each defines."""
    parts = {}
    for path in files_below(scratch):
        if re.search(r"\.(o|os|pic|lo|so(\.\d+)*)$", path.name):
            with suppress(ArchflagsError):
                if _has_debug_info(elf := open_elf(path)):
                    symbols = read_symbols(elf)
                    parts[path] = {s.name for s in symbols if s.section and s.binding == STB_GLOBAL}
    return parts


def keep_descriptions(
    libraries: Iterable[Binary], scratch: Path, folder: Path
) -> dict[str, Descriptions]:
    """Copy into `folder` each library; or, if it was stripped, what it was made from."""
    parts: dict[Path, set[str]] | None = None
    copies: dict[Path, Path] = {}

    def kept(path: Path) -> Path:
        if path not in copies:
            folder.mkdir(exist_ok=True)
            copies[path] = Path(shutil.copyfile(path, folder / str(len(copies))))
        return copies[path]

    found: dict[str, Descriptions] = {}
    for library in libraries:
        if _has_debug_info(library.elf):
            found[library.name] = {"": kept(library.path)}
            continue
        parts = _described_parts(scratch) if parts is None else parts
        makers = [path for path, defined in parts.items() if defined & library.defined]
        whole = [path for path in makers if path.name == library.path.name][:1]
        found[library.name] = {os.path.relpath(p, scratch): kept(p) for p in whole or makers}
    return found


def _has_payload(elf: ElfFile) -> bool:
    """Whether data was appended to it, as to a self-extracting program. objcopy drops that."""
    start, entry_size, count = elf.unpack("<Q10xHH", 40, "the header")
    ends = (part.offset + part.size for part in elf.sections if part.type != SHT_NOBITS)
    return len(elf.data) > max(int(start + entry_size * count), *ends)


def _strip(path: Path, scratch: Path) -> None:
    stripped = scratch / "stripped"
    done = run(["objcopy", "-Dg", path, stripped])
    # objcopy only warns where it breaks a file that patchelf has laid out anew.
    if not (done.returncode or done.stderr):
        # Into the same file, which may have other names.
        with writable(path):
            shutil.copyfile(stripped, path)


def strip_added(
    files: Mapping[str, Path], built: Iterable[Binary], events: Iterable[Event], scratch: Path
) -> None:
    """Take out again the debug information that the project did not ask for."""
    if {event.subject for event in events if event.action == "types"} != {"added"}:
        return
    added = []
    for binary in built:
        elf, strings = binary.elf, binary.elf.section(".debug_str")
        is_own = binary.is_program and strings and _OWN_DEBUG_OPTION.search(elf.contents(strings))
        if _has_debug_info(elf) and not (is_own or is_privileged(binary.path) or _has_payload(elf)):
            added.append(binary.path)
    for name, path in files.items():
        is_archive = name.endswith(".a") and path.is_file() and not path.is_symlink()
        # GCC's intermediate code for LTO refers to its debug information.
        if is_archive and b".gnu.lto_" not in path.read_bytes():
            added.append(path)
    for path in added if shutil.which("objcopy") else ():
        _strip(path, scratch)

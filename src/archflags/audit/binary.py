"""One native file: what it asks of the loader, which is quick to read, and its code."""

from __future__ import annotations

import os
import re
import zlib
from typing import NamedTuple

import numpy as np

from archflags.audit.selectors import read_tiers
from archflags.binary.archive import ARCHIVE_MAGIC, THIN_MAGIC, read_members
from archflags.binary.arrays import (
    Array,
    dynamic_symbols,
    load_relocations,
    python_entries,
    static_symbols,
    table,
)
from archflags.binary.dynamic import (
    DT_VERSYM,
    Dynamic,
    is_executable,
    is_musls,
    read_dynamic,
    table_offset,
)
from archflags.binary.file import (
    BITCODE_MAGIC,
    ET_DYN,
    ET_EXEC,
    ET_REL,
    MAGIC,
    PF_X,
    PT_GNU_STACK,
    SHF_EXECINSTR,
    SHT_NOBITS,
    Buffer,
    ElfFile,
    map_file,
)
from archflags.binary.notes import needed_level
from archflags.binary.symbols import R_IRELATIVE, STB_GLOBAL
from archflags.errors import ArchflagsError
from archflags.isa.levels import Level, Target

PROGRAM, LIBRARY, MODULE, OBJECTS = "program", "library", "Python module", "objects"
PYINSTALLER, APPIMAGE = "PyInstaller", "AppImage"

_LINK_FIRST = "Audit the linked program or library."
_LIBRARY_NAME = re.compile(rb"\0(lib[\w+.-]{1,80}?\.so)([.\d]*)(?=\0)")


class UnreadableError(ArchflagsError):
    """A sound file whose code we cannot see."""


class Needs(NamedTuple):
    kind: str
    dynamic: Dynamic
    interpreter: str | None
    #: The symbols that it must find elsewhere, each with the version that it asks for, or "".
    imports: dict[str, str]
    #: The libraries that it may open by a name with no version, and by no other.
    opens: tuple[str, ...]
    #: What its ISA note asks for.
    level: Level | None = None
    #: Whether it asks for an executable stack, outright or by saying nothing.
    executes_stack: bool = False
    #: Whether it has relocations that run an IFUNC's resolver.
    resolves_ifuncs: bool = False
    #: For one of our selectors: the name of each tier's build beside it, best first.
    tiers: dict[Target, str] | None = None
    #: What packed further files into it: PYINSTALLER or APPIMAGE.
    packer: str | None = None

    @property
    def libc(self) -> str | None:
        """`glibc` or `musl`, if it shows which it was built for."""
        names = [self.interpreter or "", *self.dynamic.needed]
        if any(map(is_musls, names)):
            return "musl"
        is_glibc = any("ld-linux" in name or name in ("libc.so.6", "libm.so.6") for name in names)
        return "glibc" if is_glibc else None


def read_objects(path: str, name: str) -> list[tuple[str | None, ElfFile]]:
    """The file itself, or an archive's members under their names."""
    data = map_file(path)
    if data[:8] not in (ARCHIVE_MAGIC, THIN_MAGIC):
        found: list[tuple[str | None, ElfFile]] = [(None, _elf(data, name, 0, len(data)))]
        return found
    found = []
    for member in read_members(data, name):
        if member.offset is None:
            raise UnreadableError("a thin archive, which holds no code", "Audit its objects.")
        if data[member.offset : member.offset + 4] in (MAGIC, BITCODE_MAGIC):
            elf = _elf(data, f"{name}({member.name})", member.offset, member.size)
            found.append((member.name, elf))
    if not found and len(data) > len(ARCHIVE_MAGIC):
        raise UnreadableError("an archive with no ELF objects")
    return found


def _why_unreadable(elf: ElfFile) -> UnreadableError | None:
    code = [section for section in elf.sections if section.flags & SHF_EXECINSTR and section.size]
    if elf.type not in (ET_REL, ET_EXEC, ET_DYN):
        return UnreadableError("neither a program, a library nor an object")
    if not code and any(section.name.startswith(".gnu.lto_") for section in elf.sections):
        return UnreadableError("holds GCC's link-time code, and no machine code", _LINK_FIRST)
    if code and all(section.type == SHT_NOBITS for section in code):
        return UnreadableError("holds only debugging data", "Audit the file that it describes.")
    if not elf.sections and elf.find(b"UPX!", 0, 1024) >= 0:
        return UnreadableError("packed by UPX", "Unpack it with `upx -d`.")
    return None


def _elf(data: Buffer, name: str, start: int, size: int) -> ElfFile:
    if data[start : start + 4] == BITCODE_MAGIC:
        raise UnreadableError("holds LLVM bitcode, and no machine code", _LINK_FIRST)
    elf = ElfFile(data, name, start, size)
    if error := _why_unreadable(elf):
        raise error
    if not (elf.sections if elf.type == ET_REL else elf.loads):
        raise elf.malformed("it has no sections or segments to load")
    return elf


def _opened(objects: list[ElfFile]) -> tuple[str, ...]:
    names: dict[bytes, bool] = {}
    for elf in objects:
        for section in elf.sections:
            if section.name.startswith(".rodata"):
                at, end = section.offset, section.offset + section.size
                while (at := elf.find(b".so", at + 1, end)) >= 0:
                    low = max(at - 90, section.offset)
                    around = bytes(low == section.offset) + elf.data[low : at + 24]
                    for name, version in _LIBRARY_NAME.findall(around):
                        names[name] = names.get(name, False) or bool(version)
    return tuple(sorted(os.fsdecode(name) for name, versioned in names.items() if not versioned))


def _object_needs(objects: list[ElfFile]) -> Needs:
    wanted, defined = set[str](), set[str]()
    for elf in objects:
        symbols, names = static_symbols(elf)
        symbols = symbols[symbols["info"] >> 4 == STB_GLOBAL]
        for name, section in zip(
            symbols["name"].tolist(), symbols["section"].tolist(), strict=True
        ):
            (defined if section else wanted).add(elf.string(names + name))
    imports = dict.fromkeys(sorted(wanted - defined), "")
    return Needs(
        OBJECTS, Dynamic({}), None, imports, _opened(objects) if "dlopen" in imports else ()
    )


def _packer(elf: ElfFile) -> str | None:
    if bytes(elf.data[8:10]) == b"AI":
        return APPIMAGE
    return PYINSTALLER if elf.section("pydata") else None


def read_needs(path: str, name: str) -> Needs:
    objects = read_objects(path, name)
    if len(objects) != 1 or objects[0][0] is not None or objects[0][1].type == ET_REL:
        return _object_needs([elf for _, elf in objects])
    elf = objects[0][1]
    dynamic = read_dynamic(elf)
    symbols, names = dynamic_symbols(elf, dynamic.tags)
    numbers = np.zeros(len(symbols), np.uint16)
    if DT_VERSYM in dynamic.tags:
        offset = table_offset(elf, dynamic.tags, DT_VERSYM)
        numbers = table(elf, np.dtype("<u2"), offset, 2 * len(symbols), "the symbol versions")
    versions = {need.number: need.version for need in dynamic.versions}
    wanted = (symbols["section"] == 0) & (symbols["info"] >> 4 == STB_GLOBAL)
    imports = {
        elf.string(names + at): versions.get(number, "")
        for at, number in zip(
            symbols["name"][wanted].tolist(), numbers[wanted].tolist(), strict=True
        )
    }
    kind = MODULE if len(python_entries(elf, symbols, names)) else LIBRARY
    opens = _opened([elf]) if "dlopen" in imports else ()
    stack = elf.segment(PT_GNU_STACK)
    needs = Needs(
        PROGRAM if is_executable(elf, dynamic) else kind,
        dynamic,
        elf.interpreter,
        imports,
        opens,
        needed_level(elf),
        executes_stack=stack is None or bool(stack.flags & PF_X),
        tiers=read_tiers(elf, dynamic, imports),
        packer=_packer(elf),
    )
    # Only musl's loader minds, and a large library has millions of relocations.
    if needs.libc == "musl":
        kinds = load_relocations(elf, dynamic.tags)["type"]
        return needs._replace(resolves_ifuncs=bool((kinds == R_IRELATIVE).any()))
    return needs


def symbol_hash(name: str) -> int:
    return zlib.crc32(name.encode())


def read_exports(path: str) -> Array:
    """The sorted `symbol_hash` of each export: all the names in an image would fill the memory."""
    elf = ElfFile(map_file(path), path)
    symbols, names = dynamic_symbols(elf, read_dynamic(elf).tags)
    places = symbols["name"][symbols["section"] != 0].tolist()
    return np.sort(np.array([symbol_hash(elf.string(names + at)) for at in places], np.uint32))

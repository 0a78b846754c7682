"""The libraries for which no selector can stand, since their builds are opened with dlopen."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from archflags.binary.dynamic import DT_FLAGS, DT_FLAGS_1
from archflags.binary.file import PT_TLS, SHT_RELA, ElfFile
from archflags.binary.symbols import (
    R_TPOFF64,
    SHN_ABS,
    STT_TLS,
    Relocation,
    Symbol,
    read_relocations,
)
from archflags.files import MIB
from archflags.tiers.binaries import Binary, Name
from archflags.tiers.placeholders import BY_MODULE, VERSION_NAME, thread_local_content

_DT_SYMBOLIC, _DT_TEXTREL, _DT_AUXILIARY, _DT_FILTER = 16, 22, 0x7FFFFFFD, 0x7FFFFFFF
_DF_SYMBOLIC, _DF_TEXTREL, _DF_1_NOOPEN = 2, 4, 0x40

#: What dlopen and the selector itself call. They cannot wait for the build to be opened.
_NEEDED_TO_OPEN = frozenset(
    {"malloc", "calloc", "realloc", "free", "memcpy", "memset", "environ", "getauxval"}
    | {"dlopen", "dlsym", "dlerror", "dlinfo", "dl_iterate_phdr"}
)
#: glibc keeps about 1,600 bytes of static TLS for all libraries that are opened late.
_MOST_STATIC_TLS = 256
#: The selector's code reaches its placeholders with 32-bit offsets.
_MOST_DATA = 1024 * MIB
# mov $-1, %rdi; or $-1, %rdi; push $-1 and pop %rdi
_PASSES_RTLD_NEXT = re.compile(rb"\x48\xc7\xc7\xff{4}|\x48\x83\xcf\xff|\x6a\xff\x5f")
_MOST_BYTES_BEFORE_CALL = 64
# After any endbr64 and bnd: call or jmp, to an address or through a slot.
_BRANCH = re.compile(
    rb"(\xf3\x0f\x1e\xfa)?\xf2?([\xe8\xe9]|(?P<indirect>\xff[\x15\x25]))(?P<offset>.{4})", re.DOTALL
)
_ASSEMBLABLE = re.compile(r'[^"\\@\s,;*?\[]+')


def _relocations(binary: Binary) -> Iterator[Relocation]:
    for table in binary.elf.sections:
        if table.type == SHT_RELA:
            yield from read_relocations(binary.elf, table)


def _has_relocated_thread_locals(binary: Binary, symbols: Sequence[Symbol]) -> bool:
    segment = binary.elf.segment(PT_TLS)
    return segment is not None and any(
        0 <= entry.offset - segment.address - symbol.value < symbol.size
        for entry in _relocations(binary)
        if 0 <= entry.offset - segment.address < segment.file_size
        for symbol in symbols
    )


def _thread_locals(binary: Binary) -> dict[Name, Symbol]:
    exported = {name: binary.symbols[place] for name, place in binary.exports.items()}
    return {name: symbol for name, symbol in exported.items() if symbol.type == STT_TLS}


def _shares_thread_locals(binary: Binary, baseline: Binary) -> bool:
    """Whether the build can be made to use the selector's thread-local variables."""
    variables, usual = _thread_locals(binary), _thread_locals(baseline)
    tags = binary.dynamic.tags
    return not variables or not (
        _DT_SYMBOLIC in tags
        or tags.get(DT_FLAGS, 0) & _DF_SYMBOLIC
        or _has_relocated_thread_locals(binary, list(variables.values()))
        or any(
            symbol.visibility
            or not binary.relocation_types.get(binary.exports[name], set()) <= BY_MODULE
            or (
                name in usual
                and thread_local_content(binary, symbol)
                != thread_local_content(baseline, usual[name])
            )
            for name, symbol in variables.items()
        )
    )


def _slot_called(elf: ElfFile, address: int) -> int | None:
    """The GOT slot through which the call or jump at this address goes, by the PLT or without."""
    for _ in range(2):
        branch = _BRANCH.match(elf.read(address, 16))
        if branch is None:
            return None
        address += branch.end() + int.from_bytes(branch["offset"], "little", signed=True)
        if branch["indirect"]:
            return address
    return None


def _wraps_by_rtld_next(binary: Binary) -> bool:
    """RTLD_NEXT means "after the caller", and a build comes after every library of the program."""
    elf, code = binary.elf, binary.elf.section(".text")
    places = {binary.imports.get(name) for name in ("dlsym", "dlvsym")} - {None}
    if not code or not places:
        return False
    slots = {entry.offset for entry in _relocations(binary) if entry.symbol in places}
    return any(
        _slot_called(elf, code.address + found.end() + ahead) in slots
        for found in _PASSES_RTLD_NEXT.finditer(elf.contents(code))
        for ahead in range(_MOST_BYTES_BEFORE_CALL)
    )


def _obstacles(binary: Binary, baseline: Binary, *, is_glibc: bool) -> Iterator[str]:
    tags, exported = binary.dynamic.tags, [binary.symbols[at] for at in binary.exports.values()]
    if replaced := sorted(binary.defined & _NEEDED_TO_OPEN):
        yield f"it replaces {replaced[0]}, which is needed to open a library"
    if _wraps_by_rtld_next(binary):
        yield "it wraps another library's functions"
    if binary.elf.interpreter:
        yield "it is a program as well as a library"
    thread_locals = binary.elf.segment(PT_TLS)
    is_large = thread_locals and thread_locals.memory_size > (_MOST_STATIC_TLS if is_glibc else 0)
    if is_large and any(entry.type == R_TPOFF64 for entry in _relocations(binary)):
        yield "its initial-exec thread-local variables need it to be loaded at the start"
    if (
        not binary.symbols
        or tags.keys() & {_DT_TEXTREL, _DT_AUXILIARY, _DT_FILTER}
        or tags.get(DT_FLAGS, 0) & _DF_TEXTREL
        or tags.get(DT_FLAGS_1, 0) & _DF_1_NOOPEN
        or any(symbol.section == SHN_ABS for symbol in exported)
        or not all(map(_ASSEMBLABLE.fullmatch, [*binary.defined, *binary.loose_imports]))
        or not all(
            map(VERSION_NAME.fullmatch, {*binary.versions.values()} - {binary.dynamic.soname or ""})
        )
    ):
        yield "it is linked in a way that a selector cannot stand for"
    if sum(symbol.size for symbol in exported) > _MOST_DATA:
        yield "it exports over 1 GiB of data"
    if not _shares_thread_locals(binary, baseline):
        yield "a selector cannot share its thread-local variables"


def obstacle(builds: Sequence[Binary], *, is_glibc: bool) -> str | None:
    """Why no selector can stand for this library, whose baseline build is the last."""
    reasons = (why for one in builds for why in _obstacles(one, builds[-1], is_glibc=is_glibc))
    return next(reasons, None)

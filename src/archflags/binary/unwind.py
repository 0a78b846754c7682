"""Where the functions are, according to the unwind tables, which survive `strip`.

https://refspecs.linuxfoundation.org/LSB_5.0.0/LSB-Core-generic/LSB-Core-generic/ehframechpt.html
"""

from __future__ import annotations

import struct

import numpy as np

from archflags.binary.arrays import Array, table, words
from archflags.binary.file import PT_GNU_EH_FRAME, ElfFile

#: Version 1, and the encodings that every x86-64 linker writes.
_USUAL_HEADER = b"\x01\x1b\x03\x3b"


def _entries_by_index(elf: ElfFile) -> tuple[Array, int] | None:
    """The file offset of each entry, and what turns an offset into an address."""
    header = elf.segment(PT_GNU_EH_FRAME)
    if header is None or elf.read(header.address, 4) != _USUAL_HEADER:
        return None
    what = "the unwind index"
    offset = elf.offset_of(header.address) or 0
    distance, count = elf.unpack("<4xiI", offset, what)
    frames = header.address + 4 + distance
    frames_offset = elf.offset_of(frames)
    if frames_offset is None:
        return None
    index = table(elf, np.dtype("<i4"), offset + 12, 8 * count, what)
    shift = frames - frames_offset
    return index[1::2].astype(np.int64) + (header.address - shift), shift


def _entries_by_walking(elf: ElfFile) -> tuple[Array, int]:
    """The same for a static executable, which has no index."""
    section = elf.section(".eh_frame")
    if section is None:
        return np.empty(0, np.int64), 0
    frames, at, offsets = elf.contents(section), 0, []
    while at + 16 <= len(frames):
        length, parent = struct.unpack_from("<II", frames, at)
        if not length:
            break
        if parent:
            offsets.append(section.offset + at)
        at += 4 + length
    return np.array(offsets, np.int64), section.address - section.offset


def unwind_ranges(elf: ElfFile) -> tuple[Array, Array]:
    """The start and the end of each function.

    An entry in an unusual encoding comes out as nonsense, so keep only what lies within the code.
    """
    offsets, shift = _entries_by_index(elf) or _entries_by_walking(elf)
    offsets = offsets[(offsets >= 0) & (offsets + 16 <= len(elf.data))]
    file = words(np.frombuffer(elf.data, np.uint8))
    starts = offsets + 8 + shift + file[offsets + 8]
    return starts, starts + file[offsets + 12]

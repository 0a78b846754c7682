"""Notes, and the level that the GNU property note asks for."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from archflags.binary.file import PT_NOTE, SHT_NOTE, ElfFile, as_text
from archflags.isa.levels import LEVELS, Level

_NT_GNU_PROPERTY_TYPE_0 = 5
_GNU_PROPERTY_X86_ISA_1_NEEDED = 0xC0008002
_MOST_BYTES = 1 << 16


class Note(NamedTuple):
    owner: str
    type: int
    data: bytes


def _padded(size: int, align: int) -> int:
    return -(-size // align) * align


def read_notes(elf: ElfFile) -> Iterator[Note]:
    """The notes of a linked file's segments, or of an object's sections."""
    places = [(s.offset, s.file_size, s.align) for s in elf.segments if s.type == PT_NOTE]
    places = places or [(s.offset, s.size, s.align) for s in elf.sections if s.type == SHT_NOTE]
    for offset, size, declared in places:
        notes = elf.span(offset, size, "a note")[:_MOST_BYTES]
        align = 8 if declared == 8 else 4
        while len(notes) >= 12:
            owner_size, data_size, kind = struct.unpack_from("<III", notes)
            data_at = _padded(12 + owner_size, align)
            # Tools that rewrite files leave stale note segments, which the loader passes over.
            if data_at + data_size > len(notes):
                break
            owner = as_text(notes[12 : 12 + owner_size]).rstrip("\0")
            yield Note(owner, kind, bytes(notes[data_at : data_at + data_size]))
            notes = notes[_padded(data_at + data_size, align) :]


def needed_level(elf: ElfFile) -> Level | None:
    """The level below which glibc 2.33 and later refuse to load the file."""
    for note in read_notes(elf):
        if (note.owner, note.type) != ("GNU", _NT_GNU_PROPERTY_TYPE_0):
            continue
        at = 0
        while at + 12 <= len(note.data):
            kind, size, bits = struct.unpack_from("<III", note.data, at)
            if kind == _GNU_PROPERTY_X86_ISA_1_NEEDED:
                return max(
                    (name for bit, name in enumerate(LEVELS) if bits >> bit & 1), default=None
                )
            at += 8 + _padded(size, 8)
    return None

"""Where a piece of machine code in a program or library came from.

The launcher marks each object that it compiles, and records each link. A function is traced to its
object by its bytes, which works for stripped files and for any linker.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from iced_x86 import Decoder

from archflags.binary.archive import ARCHIVE_MAGIC, read_members
from archflags.binary.file import MAGIC, SHF_EXECINSTR, ElfFile, map_file
from archflags.binary.symbols import STT_FILE, read_symbols
from archflags.enforce.outputs import ARCHIVE, OBJECT, compiled_files, shown, walk
from archflags.errors import ArchflagsError
from archflags.launcher.events import Event
from archflags.toolchain.suffixes import is_assembly, is_source

#: This many instructions on each side of one identify it.
_CONTEXT = 24
_SYSTEM_LIBRARIES = (
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
)


class Source(Enum):
    KEPT = "a source under build.keep"
    LAUNCHER = "a source that was compiled for the baseline"
    ASSEMBLY = "assembly"
    EARLIER = "an object from an earlier build"
    UNHELD = "a compiler out of archflags' reach"
    PREBUILT = "prebuilt code"


class Piece(NamedTuple):
    """An object, on its own or in an archive."""

    path: str
    member: str | None
    elf: ElfFile

    @property
    def name(self) -> str:
        return f"{shown(self.path)}({self.member})" if self.member else shown(self.path)

    def holds(self, text: str) -> bool:
        return self.elf.find(text.encode(), 0, len(self.elf.data)) >= 0

    @property
    def is_compiler_output(self) -> bool:
        return self.holds("GCC: (") or self.holds("clang version") or self.holds("Intel(R) oneAPI")

    @property
    def source_file(self) -> str:
        named = (symbol.name for symbol in read_symbols(self.elf) if symbol.type == STT_FILE)
        return next(named, self.member or os.path.basename(self.path))


class Origin(NamedTuple):
    source: Source
    piece: Piece
    #: The addresses in the linked file that came from the same section.
    start: int
    end: int


class Link(NamedTuple):
    """A link that the launcher saw."""

    output: str
    #: Its objects and static libraries, and the sources that it compiled on the way.
    inputs: list[str]

    @classmethod
    def read(cls, record: str | Path) -> Link:
        folder, output, *words = os.fsdecode(Path(record).read_bytes()).splitlines()
        pairs = list(zip(["", *words], words, strict=False))
        searched = [word.removeprefix("-L") for last, word in pairs if "-L" in (last, word[:2])]
        inputs = []
        for last, word in pairs:
            if word.startswith("-l") and word[2:]:
                is_static = any(re.search(r"-B?static", earlier) for earlier in words)
                inputs += _static_library(folder, searched, word[2:], is_static)
            elif last != "-o" and re.search(r"\.(o|os|obj|a)$", word):
                inputs.append(word.rpartition(",")[2] if word.startswith("-Wl,") else word)
            elif is_source(word) or is_assembly(word):
                inputs += [] if word.startswith("-") else [word]
        paths = [os.path.realpath(os.path.join(folder, path)) for path in (output, *inputs)]
        return cls(paths[0], paths[1:])


def _static_library(folder: str, searched: list[str], name: str, is_static: bool) -> list[str]:
    """The archive that -lNAME stands for, unless it stands for a shared library."""
    files = [name[1:]] if name[0] == ":" else [f"lib{name}.so"] * (not is_static) + [f"lib{name}.a"]
    paths = (
        os.path.join(folder, at, file) for at in (*searched, *_SYSTEM_LIBRARIES) for file in files
    )
    return [path for path in [next(filter(os.path.exists, paths), "")] if path.endswith(".a")]


def pieces_of(path: str) -> Iterator[Piece]:
    with suppress(OSError, ArchflagsError):
        data = map_file(path)
        if data[: len(MAGIC)] == MAGIC:
            yield Piece(path, None, ElfFile(data, path))
        elif data[: len(ARCHIVE_MAGIC)] == ARCHIVE_MAGIC:
            for name, offset, size in read_members(data, path):
                if offset and data[offset : offset + len(MAGIC)] == MAGIC:
                    yield Piece(path, name, ElfFile(data, path, offset, size))


def code_pattern(code: bytes, at: int) -> tuple[re.Pattern[bytes], int]:
    """A pattern for the instructions around an offset, and that offset within a match.

    It leaves open whatever a linker fills in or rewrites.
    """
    decoder, parts = Decoder(64, code), []
    for found in decoder:
        fields, raw = decoder.get_constant_offsets(found), code[found.ip : found.next_ip]
        is_open = [False] * len(raw)
        if fields.displacement_size >= 4:
            is_open[fields.displacement_offset :] = [True] * (len(raw) - fields.displacement_offset)
        if fields.immediate_size >= 4:
            is_open[fields.immediate_offset :] = [True] * (len(raw) - fields.immediate_offset)
        # Linkers turn loads through the GOT into other instructions of the same length.
        if any(is_open) and found.ip != at and not found.encoding:
            is_open = [True] * len(raw)
        pairs = zip(raw, is_open, strict=True)
        parts.append((found.ip, b"".join(b"." if o else re.escape(bytes([b])) for b, o in pairs)))
    middle = max(sum(start <= at for start, _ in parts) - 1, 0)
    near = parts[max(middle - _CONTEXT, 0) : middle + _CONTEXT]
    return re.compile(b"".join(text for _, text in near), re.DOTALL), at - near[0][0]


class Origins:
    """What is known of one build's objects and links."""

    def __init__(
        self,
        mark: str,
        keep: Sequence[str],
        roots: Sequence[str],
        since: int,
        events: Iterable[Event],
        link_records: Path,
    ) -> None:
        self._mark, self._roots, self._since, self._records = mark, roots, since, link_records
        self._keep = [pattern.rpartition("/")[2] for pattern in keep if not pattern.endswith("/*")]
        self._events = list(events)
        self._vouched: dict[str, bool] = {}
        kept = {event.source for event in self._events if event.action == "keep"}
        #: The objects that the launcher made in this run, marked or not.
        self._made = {
            os.path.realpath(subject): Source.ASSEMBLY if action == "assembly" else Source.LAUNCHER
            for action, subject, source in self._events
            if action in ("object", "assembly")
        } | {
            os.path.realpath(subject): Source.KEPT
            for action, subject, source in self._events
            if action in ("object", "assembly") and (source in kept or self.is_kept(source))
        }

    def is_kept(self, source: str) -> bool:
        return any(fnmatchcase(os.path.basename(source), pattern) for pattern in self._keep)

    @cached_property
    def links(self) -> list[Link]:
        """Those of this run."""
        records = [event.subject for event in self._events if event.action == "link"]
        return [Link.read(record) for record in records if os.path.exists(record)]

    def link_of(self, path: str) -> Link | None:
        """The last link of this file, or else of one that it may be a copy of."""
        name = os.path.basename(path)
        records = [entry for entry in self._records.glob("*") if entry.stem == name]
        records.sort(key=lambda record: record.stat().st_mtime_ns, reverse=True)
        links = [*reversed(self.links), *map(Link.read, records[:8])]
        namesakes = [link for link in links if os.path.basename(link.output) == name]
        return next(
            (link for link in namesakes if link.output == path), next(iter(namesakes), None)
        )

    @cached_property
    def _source_stems(self) -> set[str]:
        names = (os.path.basename(entry) for entry in walk(self._roots))
        return {name.partition(".")[0] for name in names if is_source(name)}

    def is_vouched_for(self, piece: Piece) -> bool:
        """The quick part of `source_of`: whether the launcher compiled it."""
        return piece.holds(self._mark) or self._made.get(piece.path) is Source.LAUNCHER

    def made_all_of(self, link: Link | None) -> bool:
        """Whether the launcher compiled every object that went into a link."""
        if link is None:
            return False
        for path in set(link.inputs) - self._vouched.keys():
            self._vouched[path] = all(map(self.is_vouched_for, pieces_of(path)))
        return all(self._vouched[path] for path in link.inputs)

    def source_of(self, piece: Piece) -> Source:
        is_marked = piece.holds(self._mark)
        if piece.holds(f"{self._mark}.kept") or self.is_kept(piece.source_file):
            return Source.KEPT
        if piece.path in self._made or is_marked:
            return self._made.get(piece.path, Source.LAUNCHER)
        is_new = os.stat(piece.path).st_mtime_ns >= self._since > 0
        if not piece.is_compiler_output:
            in_project = piece.path.startswith(tuple(self._roots))
            return (
                Source.ASSEMBLY if is_new or (in_project and not piece.member) else Source.PREBUILT
            )
        if os.path.basename(piece.source_file).partition(".")[0] not in self._source_stems:
            return Source.UNHELD if is_new and not piece.member else Source.PREBUILT
        # A new archive may hold old objects.
        loose = self._loose_objects.get(piece.member or "")
        is_new = is_new and (loose is None or loose >= self._since)
        return Source.UNHELD if is_new else Source.EARLIER

    @cached_property
    def _in_roots(self) -> list[tuple[str, int]]:
        files = [file for file in compiled_files(self._roots) if file.kind in (OBJECT, ARCHIVE)]
        files.sort(key=lambda file: (file.kind != OBJECT, -file.status.st_mtime_ns))
        return [(file.path, file.status.st_mtime_ns) for file in files]

    @cached_property
    def _loose_objects(self) -> dict[str, int]:
        return {os.path.basename(path): made for path, made in reversed(self._in_roots)}

    def objects_near(self, output: str) -> list[str]:
        """The objects and archives in or below the folder of an output, and this run's."""
        folder = f"{os.path.dirname(output)}/"
        return [
            path for path, made in self._in_roots if made >= self._since or path.startswith(folder)
        ]

    def trace(
        self, elf: ElfFile, link: Link | None, start: int, end: int, at: int
    ) -> Origin | None:
        """The object that holds the instruction at an address, in the function that is given."""
        pattern, within = code_pattern(bytes(elf.read(start, end - start)), at - start)
        found = []
        for path in link.inputs if link else [path for path, _ in self._in_roots]:
            for piece in pieces_of(path):
                for section in piece.elf.sections:
                    is_code = section.flags & SHF_EXECINSTR
                    if is_code and (match := pattern.search(piece.elf.contents(section))):
                        first = at - within - match.start()
                        found.append(
                            Origin(self.source_of(piece), piece, first, first + section.size)
                        )
        # Code that the launcher made is the same code, wherever else it stands.
        trusted = [origin for origin in found if origin.source in (Source.KEPT, Source.LAUNCHER)]
        return next(iter(trusted or found), None)

    def untraced_source(self, link: Link | None) -> Source | None:
        """For code that no object holds: a link compiled it, or its object is gone."""
        if link is None:
            return None
        sources = set()
        for path in link.inputs:
            if is_assembly(path) or is_source(path):
                own = Source.LAUNCHER if is_source(path) else Source.ASSEMBLY
                sources.add(Source.KEPT if self.is_kept(path) else own)
            elif path in self._made:
                sources.add(self._made[path])
            elif not os.path.exists(path) and path.endswith(".a"):
                # It came and went in this run, so it held some of this run's objects.
                sources |= {*self._made.values()} & {Source.ASSEMBLY, Source.KEPT} or {
                    Source.UNHELD
                }
            elif not os.path.exists(path) or _is_bitcode(path):
                sources.add(Source.UNHELD)
            else:
                link_time = (one for one in pieces_of(path) if one.holds(".gnu.lto_"))
                sources.update(map(self.source_of, link_time))
        if any(event.action == "keep" for event in self._events) and not self._made:
            sources.add(Source.KEPT)
        doubtful = [
            source for source in Source if source in sources - {Source.KEPT, Source.LAUNCHER}
        ]
        return next(iter(doubtful), Source.KEPT if Source.KEPT in sources else Source.LAUNCHER)


def _is_bitcode(path: str) -> bool:
    return map_file(path)[:2] == b"BC"

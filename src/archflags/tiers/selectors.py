"""Compiling the selectors that stand at the paths of programs and libraries."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import string
import struct
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from archflags.binary.file import PF_X, PT_GNU_STACK, open_elf
from archflags.cache import digest
from archflags.runtime.manifest import DEFERRED_TAGS, SELECTOR_NOTE, selector_note
from archflags.runtime.selection import cpu_code
from archflags.templating import fill, render
from archflags.text import parse_version
from archflags.tiers.binaries import Binary, reached
from archflags.tiers.edits import hand_over, keep_own_templates, patch
from archflags.tiers.own_code import own_object
from archflags.tiers.placeholders import VERSION_NAME, Library, Surroundings
from archflags.tiers.placement import Placement
from archflags.toolchain.programs import PAST_THE_SHIMS, run

#: The type of the note by which selectors find each other. It must change with struct Peer.
_PEER_NOTE = 17
#: What that note holds until the address is known. Tools move notes, so it cannot be relative.
_PEER_MARK = b"\xafpeer\xaf\xaf\xaf"

_DEFINES = (f"-DARCHFLAGS_PEER_NOTE={_PEER_NOTE}", f"-DARCHFLAGS_DEFERRED={DEFERRED_TAGS}")
_LINK = ("-nostdlib", "-s", "-fno-lto", "-fno-sanitize=all", "-Wl,--build-id=sha1")
#: The templates and the options of each kind of selector.
_KINDS = {
    "program": (["program.c"], ["-fno-pic", "-fno-pie", "-DARCHFLAGS_BEFORE_EXEC"]),
    "library": (["loaded.h", "library.c"], ["-fPIC"]),
    "extension": (["loaded.h", "library.c"], ["-fPIC", "-DARCHFLAGS_EXTENSION"]),
}
_PLAIN = f"{string.ascii_letters}{string.digits}_.+-/".encode()


def _string(text: str | bytes) -> str:
    plain = (chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in os.fsencode(text))
    return f'"{"".join(plain)}"'


def _kind(binary: Binary) -> str:
    return "program" if binary.is_program else "extension" if binary.is_extension else "library"


def _module_name(member: str) -> str:
    installed = re.sub(r"^[^/]+\.data/\w+/|^.*-packages/", "", member)
    folder, file = posixpath.split(installed)
    return (
        f"{folder}/{file.partition('.')[0]}".removesuffix("/__init__").strip("/").replace("/", ".")
    )


class _Factory:
    def __init__(self, placement: Placement, compiler: Sequence[str], scratch: Path) -> None:
        self._placement, self._compiler, self._scratch = placement, compiler, scratch
        self._targets = [build.target for build in placement.builds]
        everywhere = [binary for tier in placement.binaries for binary in tier.values()]
        self._imported = {name for binary in everywhere for name in binary.imports}
        definers = Counter(name for one in placement.binaries[-1].values() for name in one.defined)
        self._contested = {name for name, count in definers.items() if count > 1}
        # Before glibc 2.34, dlopen is in a library of its own, which costs a start 0.1 ms.
        needs = (need.version for one in everywhere for need in one.dynamic.versions)
        is_recent = any(v.startswith("GLIBC_2") and parse_version(v) >= (2, 34) for v in needs)
        self._for_dlopen = ["libc.so.6" if is_recent else "libdl.so.2"] * placement.is_glibc
        self._tree = int(digest([one.name for one in self._targets], sorted(placement.names)), 16)

    def _run(self, what: str, folder: Path, *arguments: str | Path) -> None:
        environ = {name: value for name, value in os.environ.items() if name != "LD_RUN_PATH"}
        environ |= {**PAST_THE_SHIMS, "TMPDIR": str(self._scratch)}
        run([*self._compiler, *arguments], purpose=f"build {what}", cwd=folder, env=environ)

    def compile_code(self, kind: str) -> None:
        """One object serves every selector of a kind."""
        parts, flags = _KINDS[kind]
        text = cpu_code(self._targets) + fill(*(f"selector/{one}" for one in ("common.h", *parts)))
        made = own_object(f"the {kind} selector", text, self._compiler, [*_DEFINES, *flags])
        shutil.copyfile(made, self._scratch / f"{kind}.o")

    def link_empty_library(self) -> None:
        """Linking to it under any name records that name, and nothing else."""
        (self._scratch / "empty.s").write_text('.section .note.GNU-stack, "", @progbits\n')
        self._run("a library", self._scratch, *_LINK, "-shared", "empty.s", "-o", "empty.so")

    def _tables(self, name: str) -> Library:
        placement = self._placement
        below = reached(placement.needs, [name]) - {name}
        provided = set[str]().union(*(placement.binaries[-1][other].defined for other in below))
        builds = [placement.used(name, tier) for tier in placement.tiers]
        return Library(builds, Surroundings(self._imported, self._contested, provided))

    def _library_options(self, binary: Binary, library: Library, folder: Path) -> list[str]:
        dynamic = binary.dynamic
        # Never unloaded, as other files point into its build, and that back into it.
        words = ["--hash-style=both", "-z", "nodelete", "-z", "lazy", "--no-as-needed"]
        stack = binary.elf.segment(PT_GNU_STACK)
        words += ["-z", "execstack" if stack and stack.flags & PF_X else "noexecstack"]
        if dynamic.soname:
            words += ["-soname", dynamic.soname]
        if binary.run_path:
            tags = "--enable-new-dtags" if dynamic.runpath else "--disable-new-dtags"
            words += [tags, "-rpath", ":".join(binary.run_path)]
        if script := library.version_script:
            (folder / "versions").write_text(script, "utf-8")
            words += ["--version-script", "versions"]
        # Only a version that is the library's own name can have other characters.
        if not all(map(VERSION_NAME.fullmatch, library.versions)):
            words.append("--default-symver")
        for number, needed in enumerate(dict.fromkeys([*dynamic.needed, *self._for_dlopen])):
            if "/" in needed:
                named = ["-shared", "../empty.s", "-Xlinker", "-soname", "-Xlinker", needed]
                self._run("a library", folder, *_LINK, *named, "-o", f"needed-{number}.so")
                words.append(f"needed-{number}.so")
            else:
                # A bare name is recorded as it is given.
                (folder / needed).symlink_to("../empty.so")
                words.append(needed)
        return ["-shared", *(part for word in words for part in ("-Xlinker", word))]

    def link(self, number: int, name: str) -> Path:
        placement, folder = self._placement, self._scratch / str(number)
        binary, selector = placement.binaries[-1][name], folder / ".selector"
        files = [posixpath.basename(placement.stored(name, tier)) for tier in placement.tiers]
        library = None if binary.is_program else self._tables(name)
        text = render(
            "selector/file.s",
            string=_string,
            strings=lambda texts: ", ".join(map(_string, texts)),
            note_type=SELECTOR_NOTE[1],
            tiers_note=selector_note(dict(zip(self._targets, files, strict=True))),
            name=_module_name(name) if binary.is_extension else posixpath.basename(name),
            baseline=self._targets[-1].name,
            files=files,
            link_folders=map(placement.link_folder, placement.tiers),
            library=library,
            tree=hex(self._tree),
            peer_note_type=_PEER_NOTE,
            peer_mark=_PEER_MARK,
            # Python can still raise ImportError, once the extension itself is reached.
            stops_at_load=name not in placement.imported,
        )
        folder.mkdir()
        (folder / "file.s").write_text(text, "utf-8")
        options = (
            self._library_options(binary, library, folder) if library else ["-static", "-no-pie"]
        )
        inputs = [f"../{_kind(binary)}.o", "file.s", "-o", selector.name]
        self._run(f"the selector for {name}", folder, *_LINK, *inputs, *options)
        if library:
            _record_peer(selector)
            for tier in placement.tiers:
                borrowed = (place for place, _ in library.borrowings[tier])
                if placement.origin(name, tier) == tier:
                    hand_over(placement.used(name, tier), borrowed)
                if placement.origin(name, tier) == tier != placement.baseline:
                    keep_own_templates(placement.used(name, tier))
        shutil.copystat(binary.path, selector)
        return selector


def _record_peer(selector: Path) -> None:
    elf = open_elf(selector)
    note, peer = elf.section(".note.archflags"), elf.section(".archflags.peer")
    assert note and peer
    place = elf.find(_PEER_MARK, note.offset, note.offset + note.size)
    patch(selector, {place: struct.pack("<Q", peer.address)})


def build_selectors(
    placement: Placement, compiler: Sequence[str], scratch: Path
) -> dict[str, Path]:
    """Each selector, by the name that it takes. The libraries' builds are edited to suit them."""
    names = sorted(placement.selected)
    kinds = {_kind(placement.binaries[-1][name]) for name in names}
    scratch.mkdir()
    factory = _Factory(placement, compiler, scratch)
    if kinds - {"program"}:
        factory.link_empty_library()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(factory.compile_code, kinds))
        return dict(zip(names, pool.map(factory.link, range(len(names)), names), strict=True))

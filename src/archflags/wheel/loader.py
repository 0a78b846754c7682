"""Compiling the loaders that stand at the paths of extensions."""

from __future__ import annotations

import posixpath
import re
import string
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from archflags.elf.symbols import STT_FUNC, STT_GNU_IFUNC, STT_OBJECT
from archflags.emit.cpuid import cpu_code
from archflags.emit.render import render
from archflags.wheel.archive import installed_path
from archflags.wheel.binaries import HOOK
from archflags.wheel.layout import Layout, reached
from archflags.wheel.tools import run_tool

_FLAGS = (
    *("-DARCHFLAGS_FINAL", "-march=x86-64", "-mtune=generic", "-O1", "-shared", "-fPIC", "-s"),
    # Distributions switch these on, and they would tie the loader to a newer libc.
    *("-U_FORTIFY_SOURCE", "-fno-stack-protector", "-fno-lto", "-ldl"),
)
_C_NAME = re.compile(r"(?!_Z|archflags|_init$|_fini$)[A-Za-z_]\w*", re.ASCII)
_PLAIN = f"{string.ascii_letters}{string.digits}_.-".encode()


class Forward(NamedTuple):
    name: str
    is_data: bool


def _forwarded(layout: Layout, name: str) -> list[Forward]:
    """The C symbols of every tier's build."""
    symbols = {
        symbol.name: symbol.type == STT_OBJECT
        for binaries in layout.binaries
        for symbol in binaries[name].exports
        if symbol.type in (STT_FUNC, STT_GNU_IFUNC, STT_OBJECT)
        and _C_NAME.fullmatch(symbol.name)
        and not HOOK.fullmatch(symbol.name)
    }
    return [Forward(*symbol) for symbol in sorted(symbols.items())]


def _lends_symbols(layout: Layout, name: str) -> bool:
    """Whether others use its symbols without a link. A loader can't see ctypes' RTLD_GLOBAL."""
    if not layout.opened.globally:
        return False
    if name in layout.opened.libraries:
        return True
    binaries = layout.binaries[-1]
    offered = {symbol.name for symbol in binaries[name].exports}
    return any(
        not offered.isdisjoint(binary.imports) and name not in reached(layout.needs, [other])
        for other, binary in binaries.items()
    )


def _rivals(layout: Layout, name: str) -> dict[str, str]:
    """The builds of the libraries that it shares, each with a 1 for every tier that uses it."""
    users: dict[str, set[int]] = {}
    shared = layout.family([name]) - layout.loaders - layout.pinned
    for library in sorted(shared):
        for tier in layout.tiers:
            users.setdefault(posixpath.basename(layout.stored(library, tier)), set()).add(tier)
    for alias, library in layout.aliases.items():
        if library in shared:
            users.setdefault(posixpath.basename(alias), {layout.baseline})
    return {
        file: "".join(str(int(tier in tiers)) for tier in layout.tiers)
        for file, tiers in users.items()
    }


def _c_string(text: str) -> str:
    plain = (chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def _source(layout: Layout, name: str) -> str:
    exports = layout.binaries[-1][name].exports
    return render(
        "wheel/loader.c",
        c_string=_c_string,
        cpu=cpu_code([build.target for build in layout.builds]),
        baseline=layout.builds[-1].target.name,
        module=installed_path(name).partition(".")[0].removesuffix("/__init__").replace("/", "."),
        files=[posixpath.basename(layout.stored(name, tier)) for tier in layout.tiers],
        hooks=sorted({symbol.name for symbol in exports if HOOK.fullmatch(symbol.name)}),
        forwarded=_forwarded(layout, name),
        rivals=_rivals(layout, name),
        lends=_lends_symbols(layout, name),
    )


def build_loaders(layout: Layout, compiler: Sequence[str], scratch: Path) -> dict[str, Path]:
    def compile_one(number: int, name: str) -> Path:
        folder = scratch / f"loader-{number}"
        folder.mkdir()
        (folder / "loader.c").write_text(_source(layout, name), "utf-8")
        command = [*compiler, "loader.c", "-o", "loader.so", *_FLAGS]
        run_tool(command, f"compile the loader for {name}", folder)
        return folder / "loader.so"

    names = sorted(layout.loaders)
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(compile_one, range(len(names)), names), strict=True))

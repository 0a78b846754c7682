"""Compiling the loaders that stand at the paths of extensions."""

from __future__ import annotations

import posixpath
import re
import string
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from archflags.binary.search import SITE, wheel_location
from archflags.binary.symbols import STT_FUNC, STT_GNU_IFUNC, STT_OBJECT
from archflags.runtime.selection import cpu_code
from archflags.templating import render
from archflags.tiers.binaries import HOOK
from archflags.tiers.placement import Placement, reached
from archflags.toolchain.programs import run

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


def _forwarded(placement: Placement, name: str) -> list[Forward]:
    """The C symbols of every tier's build."""
    symbols = {
        symbol.name: symbol.type == STT_OBJECT
        for binaries in placement.binaries
        for symbol in binaries[name].exports
        if symbol.type in (STT_FUNC, STT_GNU_IFUNC, STT_OBJECT)
        and _C_NAME.fullmatch(symbol.name)
        and not HOOK.fullmatch(symbol.name)
    }
    return [Forward(*symbol) for symbol in sorted(symbols.items())]


def _lends_symbols(placement: Placement, name: str) -> bool:
    """Whether others use its symbols without a link. A loader can't see ctypes' RTLD_GLOBAL."""
    if not placement.opened.globally:
        return False
    if name in placement.opened.libraries:
        return True
    binaries = placement.binaries[-1]
    offered = {symbol.name for symbol in binaries[name].exports}
    return any(
        not offered.isdisjoint(binary.imports) and name not in reached(placement.needs, [other])
        for other, binary in binaries.items()
    )


def _rivals(placement: Placement, name: str) -> dict[str, str]:
    """The builds of the libraries that it shares, each with a 1 for every tier that uses it."""
    users: dict[str, set[int]] = {}
    shared = placement.family([name]) - placement.loaders - placement.pinned
    for library in sorted(shared):
        for tier in placement.tiers:
            users.setdefault(posixpath.basename(placement.stored(library, tier)), set()).add(tier)
    for alias, library in placement.aliases.items():
        if library in shared:
            users.setdefault(posixpath.basename(alias), {placement.baseline})
    return {
        file: "".join(str(int(tier in tiers)) for tier in placement.tiers)
        for file, tiers in users.items()
    }


def _c_string(text: str) -> str:
    plain = (chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def _source(placement: Placement, name: str) -> str:
    exports = placement.binaries[-1][name].exports
    installed = posixpath.relpath(wheel_location(name), SITE)
    return render(
        "wheel/loader.c",
        c_string=_c_string,
        cpu=cpu_code([build.target for build in placement.builds]),
        baseline=placement.builds[-1].target.name,
        module=installed.partition(".")[0].removesuffix("/__init__").replace("/", "."),
        files=[posixpath.basename(placement.stored(name, tier)) for tier in placement.tiers],
        hooks=sorted({symbol.name for symbol in exports if HOOK.fullmatch(symbol.name)}),
        forwarded=_forwarded(placement, name),
        rivals=_rivals(placement, name),
        lends=_lends_symbols(placement, name),
    )


def build_loaders(placement: Placement, compiler: Sequence[str], scratch: Path) -> dict[str, Path]:
    def compile_one(number: int, name: str) -> Path:
        folder = scratch / f"loader-{number}"
        folder.mkdir()
        (folder / "loader.c").write_text(_source(placement, name), "utf-8")
        command = [*compiler, "loader.c", "-o", "loader.so", *_FLAGS]
        run(command, purpose=f"compile the loader for {name}", cwd=folder)
        return folder / "loader.so"

    names = sorted(placement.loaders)
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(compile_one, range(len(names)), names), strict=True))

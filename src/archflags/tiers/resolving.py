"""Checking, without running it, that each tier finds its symbols wherever the baseline does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from archflags.binary.dynamic import MUSL_LOADER, is_musls
from archflags.binary.symbols import STB_WEAK
from archflags.errors import ArchflagsError
from archflags.reporting import progress
from archflags.text import shortened_list
from archflags.tiers.binaries import Binary, reached, read_binary
from archflags.tiers.placement import Placement
from archflags.toolchain.binutils import demangled
from archflags.toolchain.identify import compiler_command
from archflags.toolchain.programs import PAST_THE_SHIMS, run

_FROM_PYTHON = re.compile(r"_?Py[A-Z_]")


def _candidates(needed: str, user: Binary) -> Iterator[str]:
    if is_musls(needed):
        yield MUSL_LOADER
    listed = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    for folder in filter(os.path.isabs, [*user.dynamic.rpath, *listed, *user.dynamic.runpath]):
        yield os.path.join(folder, needed)
    asking = [*compiler_command(), f"-print-file-name={needed}"]
    yield run(asking, env=os.environ | PAST_THE_SHIMS).stdout.strip()
    yield os.path.join("/usr/local/lib", needed)


class _Machine:
    """The libraries outside the build, as this machine has them."""

    def __init__(self) -> None:
        self._found: dict[str, Binary | None] = {}

    def library(self, needed: str, user: Binary) -> Binary | None:
        if needed not in self._found:
            paths = filter(os.path.isabs, _candidates(needed, user))
            read = (read_binary(needed, Path(os.path.realpath(path))) for path in paths)
            self._found[needed] = next(filter(None, read), None)
        return self._found[needed]

    def lacks(self, symbols: set[str], wanted: list[tuple[str, Binary]]) -> tuple[set[str], str]:
        """The symbols that these libraries and theirs don't define, and one that is not here."""
        seen, absent = set(), ""
        for needed, user in wanted:
            if symbols and needed not in seen:
                seen.add(needed)
                if library := self.library(needed, user):
                    symbols = symbols - library.defined
                    wanted += [(other, library) for other in library.dynamic.needed]
                else:
                    absent = needed
        return symbols, absent


def _check(placement: Placement, name: str, tier: int, machine: _Machine) -> None:
    binary, baseline = placement.used(name, tier), placement.binaries[-1][name]
    family = {other: placement.used(other, tier) for other in placement.names}
    needed = {n for n, at in binary.imports.items() if binary.symbols[at].binding != STB_WEAK}
    # The linker has seen a definition of every symbol with a version, and of all of a program's.
    new = set() if binary.is_program else binary.loose_imports.keys() - baseline.imports.keys()
    for other in placement.binaries[-1].values():
        new |= needed & other.defined
    new &= needed
    for other in family.values():
        new -= other.defined
    if name in placement.imported:
        new = {symbol for symbol in new if not _FROM_PYTHON.match(symbol)}
    if not new:
        return
    wanted = [
        (library, family[user])
        for user in sorted(reached(placement.needs, [name]))
        for library, inside in placement.links[placement.origin(user, tier)][user].items()
        if not inside
    ]
    # Python has these loaded, and many extensions don't name them.
    is_hosted = name in placement.imported and placement.is_glibc
    wanted += [(library, binary) for library in ("libc.so.6", "libm.so.6") if is_hosted]
    unresolved, absent = machine.lacks(new, wanted)
    if not unresolved:
        return
    target, listed = (
        placement.builds[tier].target.name,
        shortened_list(demangled(sorted(unresolved))),
    )
    if absent:
        progress(f"{target}: not checked that {name} finds {listed}: this machine lacks {absent}")
        return
    raise ArchflagsError(
        f"the {target} build of {name} needs {listed}, which nothing defines in that tier",
        "It would not load on the tier's hosts. Look for code under an #ifdef of the tier's "
        "features that calls a source or a library which the build leaves out.",
    )


def check_symbols(placement: Placement) -> None:
    machine = _Machine()
    for tier in reversed(placement.tiers[:-1]):
        for name in sorted(placement.names):
            _check(placement, name, tier, machine)

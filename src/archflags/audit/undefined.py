"""Symbols that a file uses, and nothing that is loaded with it defines."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from archflags.audit.binary import PROGRAM, Needs, read_exports, symbol_hash
from archflags.audit.bundle import Binary
from archflags.audit.host_loader import is_runtime
from archflags.audit.linkage import Choice, Linkage
from archflags.audit.loader import DL_FUNCTIONS
from archflags.audit.model import FAILS, LIKELY_FAILS, Finding, Kind
from archflags.binary.arrays import places_in
from archflags.binary.dynamic import DT_FLAGS
from archflags.text import shortened_list

_DT_BIND_NOW, _DF_BIND_NOW = 24, 8


def _not_in(names: list[str], libraries: list[Binary]) -> list[str]:
    hashes, left = np.array(list(map(symbol_hash, names)), np.uint32), np.arange(len(names))
    for library in libraries:
        if len(left) and library.dynamic.tags:
            exports = library.store.from_path(library.file, read_exports)
            left = left[places_in(exports, hashes[left]) < 0]
    return [names[place] for place in left.tolist()]


def _finding(names: list[str], verdict: str) -> Finding:
    cause = f"uses {shortened_list(names, 3)}, which nothing that it loads defines"
    remedy = "Link it with the libraries that it ships with, and with -z defs to see the cause."
    return Finding(verdict, cause, remedy, kind=Kind.LOADER)


def _of_program(needs: Needs, linkage: Linkage, *, uses_host: bool) -> list[str]:
    """Its imports, but for those that another check covers."""
    covered = {
        need.version
        for need in needs.dynamic.versions
        if not (library := linkage.named.get(need.library))
        or (library.dynamic.defined and need.version not in library.dynamic.defined)
    }
    # What the host's glibc and GCC define, a program imports with a version, if it has any.
    if uses_host and not covered:
        return []
    names = (name for name, version in needs.imports.items() if version not in covered)
    return [name for name in names if not (uses_host and name in DL_FUNCTIONS)]


def _only_in_tier(choice: Choice) -> list[str]:
    """The imports with no version that the baseline does without, and Python does not offer."""
    if not (choice.build and choice.build.needs and choice.baseline and choice.baseline.needs):
        return []
    known = choice.baseline.needs.imports
    return [
        name
        for name, version in choice.build.needs.imports.items()
        if not version and name not in known and not name.startswith(("Py", "_Py"))
    ]


def undefined_symbols(root: Binary, linkage: Linkage) -> Iterator[tuple[Binary, Finding]]:
    """A library or a module may use what is in the process already, so only its tiers count."""
    unseen = [name for name, library in linkage.named.items() if not (library and library.needs)]
    if unseen and (linkage.is_musl or linkage.loader or not all(map(is_runtime, unseen))):
        return
    if root.needs and root.kind == PROGRAM and root.dynamic.needed:
        wanted = _of_program(root.needs, linkage, uses_host=bool(unseen))
        if names := _not_in(wanted, [one for one in linkage.loaded if one is not root]):
            tags = root.dynamic.tags
            at_start = _DT_BIND_NOW in tags or tags.get(DT_FLAGS, 0) & _DF_BIND_NOW
            yield root, _finding(names, FAILS if at_start or linkage.is_musl else LIKELY_FAILS)
    for choice in linkage.choices if root.kind != PROGRAM and not linkage.is_musl else ():
        if choice.build and (names := _not_in(_only_in_tier(choice), linkage.loaded)):
            yield choice.build, _finding(names, LIKELY_FAILS)

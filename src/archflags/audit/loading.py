"""Whether the loader of one system accepts a file and all that it loads."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from archflags.audit import loader, symbol_versions
from archflags.audit.binary import (
    LIBRARY,
    MODULE,
    OBJECTS,
    PROGRAM,
    Needs,
)
from archflags.audit.bundle import Binary, Form, is_system_folder
from archflags.audit.host_loader import HostLoader, is_runtime
from archflags.audit.linkage import HWCAPS, External, Linkage
from archflags.audit.load_graph import LoadGraph
from archflags.audit.model import FAILS, UNKNOWN, Finding, Kind
from archflags.audit.own_loader import OwnLoader
from archflags.audit.undefined import undefined_symbols
from archflags.binary.dynamic import GLIBC_LOADER, MUSL_LOADER
from archflags.binary.file import MalformedError
from archflags.catalog.systems import is_driver
from archflags.text import grouped

_IN_GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|mvec|dl|rt|util|pthread|resolv))\.so\.\d")

Found = Iterator[tuple[Binary, Finding]]


class Loading(NamedTuple):
    #: Each with the file that it is about.
    findings: list[tuple[Binary, Finding]]
    needed: set[str]


def _is_usual_loader(path: str) -> bool:
    folder, name = posixpath.split(path)
    return is_system_folder(folder) and name in map(posixpath.basename, (GLIBC_LOADER, MUSL_LOADER))


class LoaderCheck:
    """`host` is None if nothing is known of its system. An image's own loader takes its place."""

    def __init__(
        self, loads: LoadGraph, host: HostLoader | None, owner: Callable[[Binary], str | None]
    ) -> None:
        self._loads, self._bundle, self._host, self._owner = loads, loads.bundle, host, owner
        self._of_file = cache(self._check_file)
        self._within = cache(HostLoader.within)
        self.of = cache(self._check)

    def offers(self, linkage: Linkage) -> HostLoader | None:
        return self._within(linkage.loader) if self._bundle.system else self._host

    def _check(self, linkage: Linkage) -> Loading:
        needed = set(linkage.assumed if self._host else ())
        return Loading(list(self._findings(linkage, needed)), needed)

    def _findings(self, linkage: Linkage, needed: set[str]) -> Found:
        root, offers = linkage.loaded[0], self.offers(linkage)
        # A program's selector leaves everything to its build.
        if root.kind == PROGRAM and linkage.choices and linkage.choices[0].selector is root:
            root = linkage.choices[0].build or root
        if root.needs is None or (root.kind == OBJECTS and self._bundle.form is not Form.LOOSE):
            return
        if finding := self._of_interpreter(root.needs, linkage, offers):
            yield root, finding.at_most(UNKNOWN if self._has_twin(root) else FAILS)
            return
        if offers:
            yield from self._of_libraries(root, linkage, offers, needed)
            external = {library.name for library in linkage.external}
            found = None if offers.is_own else loader.without_libdl(root.needs, offers, external)
            # Whatever opens a plug-in has libdl.
            if found and not self._is_optional(root):
                yield root, found
            yield from self._of_stack(root, linkage, offers)
        for binary in linkage.loaded:
            libraries = tuple(map(linkage.named.get, binary.dynamic.needed))
            found_here = self._of_file(binary, libraries, linkage.loader, linkage.is_musl)
            yield from ((binary, finding) for finding in found_here)
        try:
            yield from undefined_symbols(root, linkage)
        except MalformedError as error:
            yield root, Finding(UNKNOWN, f"a library of its is {error.cause}", kind=Kind.UNREAD)

    def _has_twin(self, root: Binary) -> bool:
        """Whether it may be one of a library's builds for several systems, as jars hold them."""
        if root.kind != LIBRARY or self._bundle.form is Form.LOOSE:
            return False
        twins = self._loads.namesakes.get(root.file_name, [])
        return len({twin.needs.libc for twin in twins if twin.needs}) > 1

    def _of_interpreter(
        self, needs: Needs, linkage: Linkage, offers: HostLoader | None
    ) -> Finding | None:
        path = needs.interpreter if needs.kind == PROGRAM else None
        if linkage.loader and linkage.loader.libc is None:
            cause = f"its loader {linkage.loader.binary.location} is neither glibc's nor musl's"
            return Finding(UNKNOWN, cause, "Run it under `archflags verify`.", kind=Kind.LOADER)
        loaders = self._loads.linker.loaders
        if path and offers and loaders and not linkage.loader:
            missing = loader.missing_interpreter(path, offers, is_here=False)
            usual = loaders.of(needs._replace(interpreter=None))
            other = loader.wrong_libc(needs, self._within(usual))
            return other._replace(cause=f"{missing.cause}: {other.cause}") if other else missing
        if path and loaders:
            return None
        if path and not _is_usual_loader(path):
            found = self._bundle.find(path)
            ships = found in self._loads.widest
            return None if ships else loader.missing_interpreter(path, offers, is_here=bool(found))
        return loader.wrong_libc(needs, offers) if offers else None

    def _is_optional(self, root: Binary) -> bool:
        """Systems ship plug-ins, and Python its own modules, whose libraries are left to choice."""
        if root.kind == MODULE:
            return "/lib-dynload/" in root.location
        if root.kind == LIBRARY and "-packages/" not in root.location and self._owner(root):
            return True
        return self._has_twin(root)

    def _of_libraries(
        self, root: Binary, linkage: Linkage, offers: HostLoader, needed: set[str]
    ) -> Found:
        for library in linkage.external:
            name, has = library.name, offers.has(library.name)
            stray = self._loads.by_name.get(name)
            # Nothing is in a program's process before its own libraries.
            if has or (stray and root.kind != PROGRAM and self._loads.is_preloaded(name, root)):
                continue
            # An interpreter brings its own libpython.
            if root.kind != PROGRAM and name.startswith("libpython"):
                has = None
            if self._is_provided(name, offers):
                needed.add(name)
            elif has is False or (stray and HWCAPS.search(stray.location)):
                finding = self._missing(root, library, linkage, offers, stray)
                yield (
                    library.needed_by,
                    finding.at_most(UNKNOWN if self._is_optional(root) else FAILS),
                )
            elif not is_runtime(name):
                needed.add(name)

    def _is_provided(self, name: str, offers: HostLoader) -> bool:
        """Whether a container runtime or a package manager adds the library."""
        if self._bundle.form is Form.CONDA:
            return not _IN_GLIBC.fullmatch(name)
        return offers.is_own and (is_driver(name) or self._bundle.form is Form.PACKAGE)

    def _missing(
        self,
        root: Binary,
        library: External,
        linkage: Linkage,
        offers: HostLoader,
        stray: Binary | None,
    ) -> Finding:
        own = linkage.loader
        for folder in own.configured if own else ():
            if own and self._bundle.find(f"{folder}/{library.name}"):
                return loader.uncached_library(
                    library.name, folder, has_cache=own.cache is not None
                )
        finding = loader.missing_library(library, offers, stray.name if stray else None)
        # A package's own programs load its libraries, and may have loaded the other already.
        if stray and root.kind == LIBRARY and self._bundle.form not in (Form.LOOSE, Form.WHEEL):
            return finding.at_most(UNKNOWN)
        if stray and self._loads.may_get_library_path(root, stray):
            cause = f"{finding.cause}, unless a script sets LD_LIBRARY_PATH for it"
            return finding._replace(verdict=UNKNOWN, cause=cause)
        # An image states its environment, so nothing unseen can help a program.
        is_certain = stray and self._bundle.form is Form.SYSTEM and root.kind == PROGRAM
        return finding._replace(verdict=FAILS) if is_certain else finding

    def _of_stack(self, root: Binary, linkage: Linkage, offers: HostLoader) -> Found:
        """The loader still makes the stack executable for a program and what that links to."""
        if root.kind not in (MODULE, LIBRARY):
            return
        is_opened = root.kind == MODULE or self._bundle.form is Form.WHEEL
        for binary in linkage.loaded:
            if binary.needs and (finding := loader.executable_stack(binary.needs, offers)):
                yield binary, finding.at_most(FAILS if is_opened else UNKNOWN)

    def _check_file(
        self,
        binary: Binary,
        libraries: tuple[Binary | None, ...],
        own: OwnLoader | None,
        is_musl: bool,
    ) -> list[Finding]:
        """All that hangs only on the file and on the libraries that it names."""
        needs, offers = binary.needs, self._within(own) if self._bundle.system else self._host
        if needs is None:
            return []
        found = [loader.bad_relocations(needs, offers)] if offers else []
        shipped = dict(zip(needs.dynamic.needed, libraries, strict=True))
        # musl's loader ignores versions.
        versions = () if is_musl or (offers and offers.libc == "musl") else needs.dynamic.versions
        for name, wanted in grouped(versions, lambda need: need.library).items():
            asked = [need.version for need in wanted]
            if library := shipped.get(name):
                found.append(symbol_versions.of_shipped(needs, asked, library))
            elif offers and not offers.is_own and not self._is_provided(name, offers):
                found.append(symbol_versions.of_host(needs, asked, name, offers))
        if offers and not offers.is_own:
            found += loader.unversioned_names(needs, offers, self._loads.by_name)
        # libc and libm often lack the same version.
        return list({one.topic or one.cause: one for one in found if one}.values())

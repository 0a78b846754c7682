"""What the loader would load for a file: the libraries that ship with it, and those of the host."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from archflags.audit.binary import PROGRAM
from archflags.audit.bundle import Binary, Bundle, Form, is_system_folder
from archflags.audit.own_loader import OwnLoader, OwnLoaders
from archflags.binary.dynamic import Dynamic
from archflags.binary.search import Folder, Lookup, search_path
from archflags.isa.features import Features
from archflags.isa.levels import V2, V3, V4, Level, Target

HWCAPS = re.compile(r"/glibc-hwcaps/(x86-64-v[234])/[^/]+$")
#: musl's loader answers to these names itself.
WITHIN_MUSL = re.compile(r"lib(c|m|dl|rt|util|pthread|xnet)\..*")
#: Where a package puts the libraries that any host's loader is to find.
_USUAL_FOLDERS = tuple(
    f"{top}/{folder}" for folder in ("lib/x86_64-linux-gnu", "lib64", "lib") for top in ("/usr", "")
)


class View(NamedTuple):
    """All about a host that changes which files are loaded."""

    #: None follows every tier.
    cpu: Features | None = None
    #: The levels whose glibc-hwcaps folders are searched, best first.
    hwcaps: tuple[Level, ...] = (V4, V3, V2)


class Opened(NamedTuple):
    """A file under the name by which the loader found it, from which `$ORIGIN` starts."""

    binary: Binary
    location: str

    @property
    def dynamic(self) -> Dynamic:
        return self.binary.dynamic


class External(NamedTuple):
    """A library that does not ship with the file."""

    name: str
    needed_by: Binary
    #: A folder of the search path that no capture lists and that does not ship with the file.
    elsewhere: str | None


class Choice(NamedTuple):
    """What a selector does on a host."""

    selector: Binary
    #: None if the host is below every tier.
    tier: Target | None
    #: None if that tier's file is missing.
    build: Binary | None = None
    #: The files of better tiers that the host could run, which are missing.
    missing: tuple[str, ...] = ()
    baseline: Binary | None = None


@dataclass(eq=False)
class Linkage:
    #: The file itself comes first.
    loaded: list[Binary]
    loader: OwnLoader | None
    is_musl: bool
    #: The library that each needed name stands for; None if it does not ship.
    named: dict[str, Binary | None] = field(default_factory=dict)
    external: list[External] = field(default_factory=list)
    #: The libraries found by an absolute path on this machine, which the host must have there too.
    assumed: list[str] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    #: Whether another view may load other files.
    varies: bool = False


_Folders = tuple[Folder, ...]
_Levels = tuple[Level, ...]


def _folders(*paths: str) -> list[Folder]:
    return [Folder(posixpath.normpath(path), path) for path in paths]


class Linker:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.loaders = OwnLoaders(bundle.system) if bundle.system else None
        self._own_folders = {posixpath.dirname(binary.location) for binary in bundle.binaries}
        self._opened, self._lookups = cache(self._open), cache(self._look_up)
        self._library_path = self._find_library_path()

    def _find_library_path(self) -> list[Folder]:
        """That of this machine does not count, since a file cannot rely on it."""
        listed = self._bundle.system.environment if self._bundle.system else {}
        paths = re.split("[:;]", listed["LD_LIBRARY_PATH"]) if listed.get("LD_LIBRARY_PATH") else []
        return _folders(*(posixpath.join(listed.get("PWD", "/"), path) for path in paths))

    def find(self, location: str) -> Opened | None:
        return self._opened(location)

    def _open(self, location: str) -> Opened | None:
        if not (binary := self._bundle.find(location)):
            return None
        folder, name = posixpath.split(location)
        return Opened(binary, posixpath.join(self._bundle.tree.resolve(folder), name))

    def _frozen(self, file: Opened) -> list[Folder]:
        """PyInstaller's program puts the folder of its bundle on LD_LIBRARY_PATH."""
        folders = (str(folder) for folder in PurePosixPath(file.location).parents)
        found = (
            at for at in folders if self._bundle.tree.file(posixpath.join(at, "base_library.zip"))
        )
        return [Folder(at, "$ORIGIN") for at in found][:1]

    def _system_folders(self, loader: OwnLoader | None, name: str, hwcaps: _Levels) -> list[Folder]:
        if loader is None:
            return (
                _folders(*_USUAL_FOLDERS)
                if self._bundle.form in (Form.ARCHIVE, Form.PACKAGE)
                else []
            )
        # The cache lists every copy, and the loader takes that of the best level that it may.
        paths = (loader.cache or {}).get(name, [])
        levels = [(found[1] if (found := HWCAPS.search(path)) else "", path) for path in paths]
        cached = (path for best in (*hwcaps, "") for level, path in levels if level == best)
        return _folders(*map(posixpath.dirname, cached))

    def _look_up(
        self,
        file: Opened,
        inherited: _Folders,
        loader: OwnLoader | None,
        musl: bool,
        hwcaps: _Levels,
    ) -> tuple[list[Lookup[Opened]], _Folders]:
        """The search for each of a file's libraries, and the folders that these inherit."""
        given = [*self._frozen(file), *self._library_path]
        if musl:
            # musl has one kind of path, and drops one with any variable but $ORIGIN.
            own = search_path(file)
            passed_on = (*(() if any("$" in at.path for at in own) else own), *inherited)
            first = [*given, *passed_on]
        elif file.dynamic.runpath:
            passed_on, first = inherited, [*given, *search_path(file)]
        else:
            passed_on = tuple(search_path(file, inherited))
            first = [*passed_on, *given]
        subfolders = [] if musl else [f"/glibc-hwcaps/{level}" for level in hwcaps]

        def expanded(folders: list[Folder]) -> list[Folder]:
            return [at._replace(path=at.path + sub) for at in folders for sub in (*subfolders, "")]

        first, last = expanded(first), expanded(_folders(*loader.folders) if loader else [])
        lookups = [
            Lookup(self, file, name, [*first, *self._system_folders(loader, name, hwcaps), *last])
            for name in file.dynamic.needed
        ]
        return lookups, tuple(dict.fromkeys(passed_on))

    def _may_hold(self, folder: Folder, name: str) -> bool:
        """Whether a folder in which we found no such library may have it on the host."""
        bundle, path = self._bundle, folder.path
        if "$" in path or not posixpath.isabs(path):
            return True
        if bundle.form is Form.SYSTEM or is_system_folder(path) or "/glibc-hwcaps/" in path:
            return False
        if "ORIGIN" in folder.spelled:
            # Other packages are installed beside this one.
            is_own = path.endswith(".libs") or path in self._own_folders
            return bundle.form is not Form.LOOSE and not is_own
        if bundle.form is not Form.LOOSE:
            return bundle.outer is None
        real = bundle.tree.resolve(path)
        return not bundle.tree.is_folder(real) or bool(bundle.tree.find(f"{real}/{name}"))

    def _choose(self, selector: Binary, tiers: dict[Target, str], cpu: Features) -> Choice:
        folder, missing = posixpath.dirname(selector.location), list[str]()
        runnable = [tier for tier in tiers if tier.features <= cpu]
        # Only a program's selector goes on to the next tier.
        for tier in runnable if selector.kind == PROGRAM else runnable[:1]:
            if build := self._bundle.find(f"{folder}/{tiers[tier]}"):
                baseline = self._bundle.find(f"{folder}/{list(tiers.values())[-1]}")
                return Choice(selector, tier, build, tuple(missing), baseline)
            missing += [tiers[tier]] * (tiers[tier] not in missing)
        return Choice(selector, next(iter(runnable), None), None, tuple(missing))

    def link(self, start: Binary, view: View) -> Linkage:
        needs = start.needs
        if needs and needs.kind == PROGRAM and needs.tiers and view.cpu is not None:
            # The selector is replaced by its build, which is a program of its own.
            choice = self._choose(start, needs.tiers, view.cpu)
            is_plain = choice.build and choice.build.needs and not choice.build.needs.tiers
            if choice.build and is_plain:
                linkage = self.link(choice.build, view)
                linkage.loaded.insert(0, start)
                linkage.choices.insert(0, choice)
                return linkage
        loader = self.loaders.of(needs) if self.loaders and needs and needs.dynamic.tags else None
        libc = loader.libc if loader else needs.libc if needs else None
        linkage = Linkage([start], loader, libc == "musl")
        if loader and loader.version < (2, 33):
            view = view._replace(hwcaps=())
        self._load(linkage, view)
        return linkage

    def _load(self, linkage: Linkage, view: View) -> None:
        """Breadth first, and each name once, as the loader does."""
        start, loader, named = linkage.loaded[0], linkage.loader, linkage.named
        queue, seen = [(Opened(start, start.location), tuple[Folder, ...]())], {start}

        def add(file: Opened, inherited: _Folders) -> None:
            if file.binary not in seen:
                seen.add(file.binary)
                linkage.loaded.append(file.binary)
                queue.append((file, inherited))

        if loader and start.needs and (start.needs.interpreter or start.dynamic.needed):
            add(Opened(loader.binary, loader.binary.location), ())
        for file, inherited in queue:
            if file.dynamic.soname and not linkage.is_musl:
                named.setdefault(file.dynamic.soname, file.binary)
            lookups, passed_on = self._lookups(
                file, inherited, loader, linkage.is_musl, view.hwcaps
            )
            for lookup in lookups:
                if lookup.needed in named:
                    continue
                if linkage.is_musl and WITHIN_MUSL.fullmatch(lookup.needed):
                    named[lookup.needed] = loader.binary if loader else None
                elif loader and lookup.needed == loader.binary.dynamic.soname:
                    named[lookup.needed] = loader.binary
                else:
                    self._note(linkage, lookup)
                    if lookup.found:
                        add(lookup.found, passed_on)
            for build in self._builds(linkage, file.binary, view):
                add(Opened(build, build.location), passed_on)

    def _note(self, linkage: Linkage, lookup: Lookup[Opened]) -> None:
        name = posixpath.basename(lookup.needed)
        linkage.named[lookup.needed] = lookup.found and lookup.found.binary
        if lookup.found is None or lookup.found_in is None:
            unseen = (at.spelled for at in lookup.folders if self._may_hold(at, name))
            linkage.external.append(External(lookup.needed, lookup.by.binary, next(unseen, None)))
            return
        linkage.varies |= "/glibc-hwcaps/" in lookup.found_in.path
        if self._bundle.form is Form.LOOSE and "ORIGIN" not in lookup.found_in.spelled:
            linkage.assumed.append(f"{lookup.found_in.path}/{name}")

    def _builds(self, linkage: Linkage, binary: Binary, view: View) -> list[Binary]:
        if not (tiers := binary.needs and binary.needs.tiers):
            return []
        linkage.varies = True
        cpus = [tier.features for tier in tiers] if view.cpu is None else [view.cpu]
        choices = [self._choose(binary, tiers, cpu) for cpu in cpus]
        linkage.choices += choices
        return [choice.build for choice in choices if choice.build]

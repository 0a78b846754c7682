"""Which files of a bundle load which, and so what each must be judged for."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from collections.abc import Iterable
from functools import cache, cached_property

from archflags.audit.binary import LIBRARY, MODULE, PROGRAM
from archflags.audit.bundle import Binary, Bundle, Form
from archflags.audit.code.heuristics import names_isa
from archflags.audit.linkage import HWCAPS, Linkage, Linker, View
from archflags.audit.selectors import SUFFIX
from archflags.isa.features import Features
from archflags.isa.levels import LEVELS, level_named
from archflags.text import grouped


class LoadGraph:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.linker = bundle, Linker(bundle)
        self._link = cache(self.linker.link)
        #: What each file may load on any host.
        self.widest = {binary: self._link(binary, View()) for binary in bundle.binaries}
        #: The files that the loader or a selector finds for some other file.
        self.linked = dict.fromkeys(one for root in self.widest for one in self._reached(root))
        #: For an archive in an image: the image's libraries, which have results of their own.
        self.outer = set(bundle.outer.binaries if bundle.outer else ())
        #: The tiers' files, which only their selectors load.
        self.builds = {one for one in self.linked if one.location.endswith(SUFFIX)}
        self.by_name = {
            name: binary
            for binary in bundle.binaries
            for name in (binary.file_name, binary.dynamic.soname)
            if name and binary.needs
        }
        self._linked_names = {
            name for one in self.linked for name in (one.file_name, one.dynamic.soname)
        }
        self._is_mentioned = cache(self._find_mention)

    def _reached(self, root: Binary) -> list[Binary]:
        """The other files that it loads, with glibc-hwcaps folders or without."""
        widest = self.widest[root]
        plain = self._link(root, View(hwcaps=())).loaded[1:] if widest.varies else []
        return [*widest.loaded[1:], *plain]

    def linkage(self, root: Binary, view: View) -> Linkage | None:
        """None for a file that such a host never loads by itself."""
        level = HWCAPS.search(root.location) if len(self.widest) > 1 else None
        is_above = level and not LEVELS[level_named(level[1])] <= (view.cpu or frozenset())
        if is_above or root in self.builds:
            return None
        return self._link(root, view) if self.widest[root].varies else self.widest[root]

    @staticmethod
    def _find_mention(around: Bundle, word: str) -> bool:
        needle = os.fsencode(word)
        return around.once(("mentions", word), lambda: around.mentions(lambda text: needle in text))

    def is_preloaded(self, name: str, user: Binary) -> bool:
        """Whether a library that ships, but is off the search path, gets loaded some other way."""
        stem = name.partition(".so")[0]
        return name in self._linked_names or self._is_mentioned(self.bundle.around(user), stem)

    @cached_property
    def _path_setters(self) -> list[bytes]:
        # A system's Python files name the variable for reasons of their own.
        sources = () if self.bundle.form is Form.SYSTEM else self.bundle.sources()
        texts = itertools.chain(self.bundle.scripts(), sources)
        return [text for text in texts if b"LD_LIBRARY_PATH" in text]

    def may_get_library_path(self, user: Binary, stray: Binary) -> bool:
        """Whether a script sets LD_LIBRARY_PATH, and names the file or that library's folder."""
        words = "|".join(map(re.escape, (user.file_name, posixpath.dirname(stray.location))))
        named = re.compile(os.fsencode(rf"(?<![\w-])({words})(?![\w-])"))
        return any(map(named.search, self._path_setters))

    def _is_private(self, library: Binary) -> bool:
        """Whether only the files that we see can call it."""
        vendored = posixpath.dirname(library.location).endswith(".libs")
        return self.bundle.form is Form.WHEEL or vendored or library not in self.widest

    def work(self, views: Iterable[View]) -> dict[Binary, tuple[set[Features], set[str] | None]]:
        """The CPUs that load each file, and the symbols asked of it if all its users are known."""
        cpus: dict[Linkage, set[Features]] = {}
        for view in views:
            for linkage in filter(None, (self.linkage(root, view) for root in self.widest)):
                cpus.setdefault(linkage, set()).add(view.cpu or frozenset())
        private = set(filter(self._is_private, self.linked)) - self.outer
        loaded_on: dict[Binary, set[Features]] = {}
        imported: dict[Binary, set[str]] = {}
        for linkage, own in cpus.items():
            for binary in linkage.loaded:
                loaded_on.setdefault(binary, set()).update(own)
            # A selector's users may call any export of its build.
            chosen = {choice.build for choice in linkage.choices}
            if libraries := private.intersection(linkage.loaded[1:]) - chosen:
                wanted = set[str]().union(
                    *(one.needs.imports for one in linkage.loaded if one.needs)
                )
                for library in libraries:
                    imported.setdefault(library, set()).update(wanted)
        return {
            binary: (own, imported.get(binary))
            for binary, own in loaded_on.items()
            if binary.needs and binary not in self.outer
        }

    @cached_property
    def namesakes(self) -> dict[str, list[Binary]]:
        return grouped(self.widest, lambda binary: binary.file_name)

    @cached_property
    def roots(self) -> dict[Binary, bool]:
        """The files that are not just others' libraries, and whether each is sure to be used."""
        roots = [
            binary
            for binary in self.widest
            if binary not in self.linked or (binary.kind != LIBRARY and binary not in self.builds)
        ]
        # Libraries that need each other in a ring have no root.
        reached = {*roots, *(binary for root in roots for binary in self._reached(root))}
        roots += [binary for binary in self.widest if binary not in reached]

        def is_used(root: Binary) -> bool:
            # A library on its own may be a plug-in that is never opened.
            is_entry = root.kind in (None, MODULE, PROGRAM) and not names_isa(root.file_name)
            return is_entry or bool(root.needs and root.needs.tiers)

        return {root: len(roots) == 1 or is_used(root) for root in roots}

"""Which files of a bundle load which, and so what each must be judged for."""

from __future__ import annotations

import os
from functools import cache

from archflags.audit.binary import MODULE, PROGRAM
from archflags.audit.bundle import Binary, Bundle
from archflags.audit.code.heuristics import names_isa
from archflags.audit.instructions import Job
from archflags.audit.linkage import link
from archflags.audit.variants import never_loaded
from archflags.isa.features import Features


class LoadGraph:
    def __init__(self, bundle: Bundle, cpus: set[Features]) -> None:
        self.bundle = bundle
        self.never_loaded = {cpu: never_loaded(bundle, cpu) for cpu in cpus}
        self.linkages = {binary: link(bundle, binary) for binary in bundle.binaries}
        #: The libraries that the loader finds for some other file.
        self.linked = dict.fromkeys(
            one for found in self.linkages.values() for one in found.loaded[1:]
        )
        self._linked_names = {binary.file_name for binary in self.linked}
        self.by_name = {
            name: binary
            for binary in bundle.binaries
            for name in (binary.file_name, binary.needs and binary.needs.dynamic.soname)
            if name
        }
        self.is_preloaded = cache(self._is_preloaded)

    def _is_preloaded(self, name: str) -> bool:
        """Whether a library that ships, but is off the search path, gets loaded some other way."""
        stem = name.partition(".so")[0].encode()
        return name in self._linked_names or self.bundle.mentions(lambda source: stem in source)

    def _is_private(self, library: Binary) -> bool:
        """Whether only the files that we see can call it."""
        vendored = os.path.dirname(library.location).endswith(".libs")
        return bool(self.bundle.wheel) or vendored or library not in self.linkages

    def jobs(self) -> dict[Binary, Job]:
        imported: dict[Binary, set[str]] = {}
        for linkage in self.linkages.values():
            wanted = set[str]().union(*(one.needs.imports for one in linkage.loaded if one.needs))
            for library in filter(self._is_private, linkage.loaded[1:]):
                imported.setdefault(library, set()).update(wanted)
        return {
            binary: Job(
                binary.path,
                binary.name,
                binary.needs.kind,
                tuple(
                    cpu
                    for cpu, passed in self.never_loaded.items()
                    if binary.location not in passed
                ),
                frozenset(imported[binary]) if binary in imported else None,
            )
            for binary in self.linkages | self.linked
            if binary.needs
        }

    def roots(self) -> dict[Binary, bool]:
        """The files of a wheel that nothing links to, and whether each is sure to be used."""
        roots = [binary for binary in self.linkages if binary not in self.linked]
        # Libraries that need each other in a ring have no root.
        reached = {binary for root in roots for binary in self.linkages[root].loaded}
        roots += [binary for binary in self.linkages if binary not in reached]
        tiers = {
            file
            for manifest in self.bundle.manifests
            for files in manifest.values()
            for file in files
        }

        def is_used(root: Binary) -> bool:
            # A library on its own may be a plug-in that is never opened.
            is_entry = root.needs is None or root.needs.kind in (MODULE, PROGRAM)
            return root.location in tiers or (is_entry and not names_isa(root.file_name))

        return {root: len(roots) == 1 or is_used(root) for root in roots}

"""Deciding which files get a loader, and under which name each tier's build is stored."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from archflags.isa.levels import V1, Target
from archflags.runtime.selection import tier_labels
from archflags.tiers.binaries import find_links, folder_of, read_binaries
from archflags.tiers.builder import Build
from archflags.tiers.openers import find_opened

Graph = Mapping[str, Iterable[str]]

_HEADERS = (".h", ".hh", ".hpp")


def reached(graph: Graph, starts: Iterable[str]) -> set[str]:
    seen, waiting = set(), list(starts)
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting.extend(graph.get(name, ()))
    return seen


class Placement:
    """Tiers are numbered as the builds are: best first, and the baseline last."""

    def __init__(self, builds: Sequence[Build]) -> None:
        self.builds = builds
        self.tiers = range(len(builds))
        self.baseline = self.tiers[-1]
        self._labels = tier_labels([build.target for build in builds])
        read = [read_binaries(build) for build in builds]
        #: The linked files that every tier has.
        self.names = set(read[-1]).intersection(*read)
        self.binaries = [{n: b for n, b in found.items() if n in self.names} for found in read]
        self.links = [find_links(binaries) for binaries in self.binaries]
        self.needs = {n: {o for at in self.links for o in at[n].values()} for n in self.names}
        self.extensions = {name for name in self.names if self.binaries[-1][name].is_extension}
        #: The extensions, and the libraries that they link to.
        self.imported = reached(self.needs, self.extensions)
        self.opened = find_opened(builds[-1].files, self.imported - self.extensions)

    @cached_property
    def _origins(self) -> dict[str, list[int]]:
        """For each tier, the lowest one in which a file and all that it needs are the same."""
        origins = {}
        for name in self.names:
            parts = sorted(reached(self.needs, [name]))
            kinds = [tuple(found[part].fingerprint for part in parts) for found in self.binaries]
            lowest = {kind: tier for tier, kind in enumerate(kinds)}
            origins[name] = [lowest[kind] for kind in kinds]
        return origins

    @cached_property
    def varying(self) -> set[str]:
        return {name for name, origins in self._origins.items() if len(set(origins)) > 1}

    @cached_property
    def _neighbours(self) -> Graph:
        members = self.varying & self.imported
        graph = {name: self.needs[name] & members for name in members}
        for name in members:
            for other in self.needs[name] & members:
                graph[other].add(name)
        return graph

    def family(self, names: Iterable[str]) -> set[str]:
        """The files that must share a tier with these, as types can change with the flags."""
        return reached(self._neighbours, names)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """A wheel cannot hold links, so libx.so may be a second copy of libx.so.1."""
        sonames = {name: binary.dynamic.soname for name, binary in self.binaries[-1].items()}
        libraries = {sonames[name]: name for name in sorted(self.imported - self.extensions)}
        return {
            name: libraries[soname]
            for name, soname in sonames.items()
            if soname and soname in libraries and name not in self.imported
        }

    @cached_property
    def _irreplaceable(self) -> set[str]:
        """What programs link to, or may, and so cannot give its path to a loader."""
        ships_headers = any(name.endswith(_HEADERS) for name in self.builds[-1].files)
        public = self.names - self.extensions if ships_headers else set()
        # A loader serves for an alias too, if that lies in the same folder.
        distant = {lib for alias, lib in self.aliases.items() if folder_of(alias) != folder_of(lib)}
        linked = reached(self.needs, (self.names - self.imported - self.aliases.keys()) | distant)
        return public | linked | {lib for alias, lib in self.aliases.items() if alias in linked}

    @cached_property
    def pinned(self) -> set[str]:
        """What stays at the baseline, because a process would otherwise load two builds of it."""
        entered = self.extensions | self.opened.libraries
        return self.family(entered & self._irreplaceable & self.varying)

    @cached_property
    def loaders(self) -> set[str]:
        # Above plain x86-64, even a single build needs a loader, to refuse older CPUs.
        guarded = self.extensions if self.builds[-1].target != Target(V1) else set()
        picked = (self.extensions | self.opened.libraries) & self.varying - self.pinned
        return (picked | guarded) - self._irreplaceable

    def origin(self, name: str, tier: int) -> int:
        """The tier whose build of a file this tier uses."""
        follows = name in self.imported and name not in self.pinned
        return self._origins[name][tier] if follows else self.baseline

    def stored(self, name: str, tier: int) -> str:
        """The member that holds a file's build for a tier.

        It stays in its folder, for $ORIGIN's sake. Neither the start nor the end of its name is
        the original's, so that code which lists modules or libraries passes it over.
        """
        origin = self.origin(name, tier)
        if origin == self.baseline and name not in self.loaders:
            return name
        folder, file = posixpath.split(name)
        return posixpath.join(folder, f"{self._labels[origin]}.{file}.tier")

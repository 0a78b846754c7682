"""Deciding which files get a selector, and under which name each tier's build is stored."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from archflags.binary.dynamic import is_musls
from archflags.isa.levels import V1, Target
from archflags.runtime.selection import tier_labels
from archflags.tiers.binaries import Binary, find_links, is_privileged, reached, read_binaries
from archflags.tiers.builder import Build
from archflags.tiers.obstacles import obstacle

#: Beside a tree's programs: the links through which their builds keep their process names.
HIDDEN_FOLDER = ".archflags"


def _is_musl(binary: Binary) -> bool:
    names = [binary.elf.interpreter or "", *binary.dynamic.needed]
    return any(map(is_musls, names))


class Placement:
    """Tiers are numbered as the builds are: best first, and the baseline last."""

    def __init__(self, builds: Sequence[Build]) -> None:
        self.builds = builds
        self.tiers = range(len(builds))
        self.baseline = self.tiers[-1]
        self._labels = tier_labels([build.target for build in builds])
        read = [read_binaries(build.files) for build in builds]
        #: The linked files that every tier has.
        self.names = set(read[-1]).intersection(*read)
        self.binaries = [{n: b for n, b in found.items() if n in self.names} for found in read]
        self.links = [find_links(binaries) for binaries in self.binaries]
        self.needs = {
            name: {other for tier in self.links for some in tier[name].values() for other in some}
            for name in self.names
        }
        self.libraries = {name for name in self.names if not self.binaries[-1][name].is_program}
        self.extensions = {name for name in self.libraries if self.binaries[-1][name].is_extension}
        #: The extensions, and the libraries that they link to.
        self.imported = reached(self.needs, self.extensions)
        self._names_of_inode = Counter(one.path.stat().st_ino for one in self.binaries[-1].values())
        self._openers = {name for name, one in self.binaries[-1].items() if one.opens_libraries}
        self.is_glibc = not any(map(_is_musl, self.binaries[-1].values()))
        self._origins = {name: self._lowest_twins(name) for name in self.names}
        self.varying = {name for name, origins in self._origins.items() if len(set(origins)) > 1}
        #: The files that stay at the baseline, and why.
        self.pinned = {name: why for name in self._candidates if (why := self._obstacle(name))}

    def _lowest_twins(self, name: str) -> list[int]:
        """For each tier, the lowest one in which the file is the same."""
        kinds = [
            binaries[name].fingerprint(map(os.fsencode, build.folders))
            for binaries, build in zip(self.binaries, self.builds, strict=True)
        ]
        lowest = {kind: tier for tier, kind in enumerate(kinds)}
        return [lowest[kind] for kind in kinds]

    @cached_property
    def _candidates(self) -> set[str]:
        # Above plain x86-64, even a single build needs a selector, to refuse older CPUs.
        is_guarded = self.builds[-1].target != Target(V1)
        return self.varying | (self.names - self.builds[-1].prebuilt if is_guarded else set())

    def _obstacle(self, name: str) -> str | None:
        builds = [binaries[name] for binaries in self.binaries]
        if is_privileged(builds[-1].path):
            return "it is setuid or setgid, or has file capabilities"
        if name not in self.libraries:
            return None
        # The dynamic loader would take its selectors for two libraries, and construct it twice.
        if self._names_of_inode[builds[-1].path.stat().st_ino] > 1:
            return "it has several names, by hard links"
        return obstacle(builds, is_glibc=self.is_glibc)

    def users(self, name: str) -> set[str]:
        """The files that link to a library or, if it may be a plug-in, those that could open it."""
        if name in self._linkers or name not in self.libraries or name in self.extensions:
            return self._linkers.get(name, set())
        return self._openers - {name}

    @cached_property
    def _linkers(self) -> dict[str, set[str]]:
        linkers: dict[str, set[str]] = {}
        for user, needs in self.needs.items():
            for name in needs:
                linkers.setdefault(name, set()).add(user)
        return linkers

    def pin_with_users(self, names: Iterable[str], why: str) -> None:
        """Keep files at the baseline, and with them all that may pass them other layouts."""
        neighbours = {name: set[str]() for name in self.names}
        for name in self.names:
            for user in self.users(name):
                neighbours[name].add(user)
                neighbours[user].add(name)
        for name in sorted(names):
            self.pinned[name] = why
            for other in reached(neighbours, [name] if name in self.varying else []) & self.varying:
                self.pinned.setdefault(other, f"it shares a process with {name}")

    @property
    def selected(self) -> set[str]:
        """The files whose path a selector takes."""
        return self._candidates - self.pinned.keys()

    def differing_tiers(self, name: str) -> list[int]:
        """The tiers that have other code for a file than any below them, lowest first."""
        return sorted(set(self._origins[name]) - {self.baseline}, reverse=True)

    def origin(self, name: str, tier: int) -> int:
        """The tier whose build of a file this tier uses."""
        return self.baseline if name in self.pinned else self._origins[name][tier]

    def used(self, name: str, tier: int) -> Binary:
        return self.binaries[self.origin(name, tier)][name]

    def stored(self, name: str, tier: int) -> str:
        """Where a selected file's build for a tier lies.

        It stays in its folder, for $ORIGIN's sake. Neither the start nor the end of its name is
        the original's, so that code which lists modules or libraries passes it over.
        """
        folder, file = posixpath.split(name)
        return posixpath.join(folder, f"{self._labels[self.origin(name, tier)]}.{file}.tier")

    def link_folder(self, tier: int) -> str:
        """Where, from a program's folder, the link to its build for this tier lies."""
        return f"{HIDDEN_FOLDER}/{self._labels[tier]}/"

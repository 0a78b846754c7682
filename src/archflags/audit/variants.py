"""Builds of one file for several CPUs, of which a host loads only the one that suits it."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Mapping
from functools import cache

from archflags.audit.bundle import Binary, Bundle
from archflags.audit.code.heuristics import names_isa, without_isa
from archflags.audit.instructions import Judgement
from archflags.audit.model import FAILS, Finding
from archflags.binary.file import map_file
from archflags.isa.features import Features
from archflags.isa.levels import LEVELS, level_named
from archflags.text import grouped, shortened_list


def never_loaded(bundle: Bundle, cpu: Features) -> set[str]:
    """The files in tiers of fleet wheels, and in glibc-hwcaps, that this CPU passes over."""
    passed = set()
    for tiers in bundle.manifests:
        chosen = next((files for tier, files in tiers.items() if tier.features <= cpu), [])
        passed |= set().union(*tiers.values()) - set(chosen)
    for binary in bundle.binaries:
        level = re.search(r"/glibc-hwcaps/(x86-64-v[234])/[^/]+$", binary.location)
        if level and len(bundle.binaries) > 1 and not LEVELS[level_named(level[1])] <= cpu:
            passed.add(binary.location)
    return passed


def below_baseline(bundle: Bundle, cpu: Features, binary: Binary) -> Finding | None:
    """For a file in the lowest tier of a fleet wheel: the finding if the CPU lacks even that."""
    for tiers in bundle.manifests:
        baseline = list(tiers)[-1]
        if binary.location in tiers[baseline] and (missing := baseline.features - cpu):
            names = shortened_list(sorted(missing))
            cause = f"needs {names}: the lowest tier of the wheel is {baseline.name}"
            return Finding(
                FAILS, cause, "Add the host to the fleet, and run `archflags wheel` again."
            )
    return None


class Variants:
    """Other packages pick among files such as `core_avx2.so` in ways of their own."""

    def __init__(
        self, bundle: Bundle, judgements: Mapping[Binary, Judgement], linked: Container[Binary]
    ) -> None:
        self._bundle, self.judgements, self._linked = bundle, judgements, linked
        self._twins = grouped(judgements, self._stem)
        self._is_chosen = cache(self._find_chooser)

    @staticmethod
    def _stem(binary: Binary) -> tuple[str, str]:
        return os.path.dirname(binary.location), without_isa(binary.file_name)

    def _find_chooser(self, binary: Binary) -> bool:
        """Whether Python code names the file under some condition, or native code may open it."""
        stem = without_isa(binary.file_name).partition(".")[0].removeprefix("lib").encode()
        for other, judgement in self.judgements.items():
            may_choose = other.needs and "dlopen" in other.needs.imports and judgement.checks_cpu
            if may_choose and other is not binary and stem and map_file(other.path).find(stem) >= 0:
                return True
        # A name such as `core_avx2`, or the `_avx2` that code adds to `core`.
        name = binary.file_name.partition(".")[0].lstrip("_")
        word = (name.removeprefix(without_isa(name)) or name).encode()
        conditional = re.compile(
            rb"(?m)^(?:[ \t]+[^#\n]{0,200}|[^#\n]{0,200}[\"'][\w.]{0,80})" + re.escape(word)
        )
        return self._bundle.mentions(lambda source: word in source and conditional.search(source))

    def is_passed_over(self, binary: Binary, cpu: Features) -> bool:
        """Whether this CPU cannot run the file, and something is there to keep it unloaded."""
        if binary not in self.judgements or cpu not in self.judgements[binary].findings:
            return False
        family = self._twins.get(self._stem(binary), [])
        if binary in self._linked or not any(names_isa(twin.file_name) for twin in family):
            return False
        if len(family) > 1 and all(cpu in self.judgements[twin].findings for twin in family):
            return False
        return len(self.judgements) > 1 and self._is_chosen(binary)

"""Builds of one file for several CPUs, of which a host loads only the one that suits it."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from archflags.audit.bundle import Binary, Bundle
from archflags.audit.code.heuristics import alternatives, family_of, isa_words
from archflags.audit.code.wording import VERIFY_IT
from archflags.audit.instructions import Judgement
from archflags.audit.model import OK, UNKNOWN, Finding
from archflags.binary.file import map_file
from archflags.isa.features import Features
from archflags.text import grouped

_PASSED_OVER = Finding(OK, "taken to be a build for other CPUs, which this host never loads")
_ASKS_CPU = re.compile(alternatives("source-check"))
#: How many files near a build are searched for its name.
_MOST_OPENERS = 32


class _Name(NamedTuple):
    """For `libcore_avx2.so`: `core_avx2`, `core` and `avx2`. Its folder may hold the last."""

    whole: str
    stem: str
    words: frozenset[str]


def _bare(name: str) -> str:
    return name.strip("_").removeprefix("lib")


def _name(binary: Binary) -> _Name:
    whole = _bare(binary.file_name.partition(".")[0])
    folder = os.path.basename(os.path.dirname(binary.location))
    words = frozenset(isa_words(binary.file_name) + isa_words(folder))
    return _Name(whole.lower(), family_of(whole).lower(), words)


def _family(binary: Binary) -> tuple[str, str]:
    parent, folder = os.path.split(os.path.dirname(binary.location))
    return os.path.join(parent, family_of(folder)).rstrip("/"), family_of(binary.file_name)


class _Mentions:
    """Where Python code names an instruction set. Each file is read once."""

    def __init__(self, bundle: Bundle, words: set[str]) -> None:
        #: For each name, the files with it in a plain import, and those with it elsewhere.
        self._forced, self._chosen = (
            defaultdict[str, set[int]](set),
            defaultdict[str, set[int]](set),
        )
        #: The files with a string such as "_avx2", which they may add to any name.
        self._suffixes = defaultdict[str, set[int]](set)
        self._asking: set[int] = set()
        needles = [word.encode() for word in words]
        for number, raw in enumerate(map(bytes.lower, bundle.sources())):
            if any(needle in raw for needle in needles):
                self._read(number, raw.decode(errors="replace"))

    def _read(self, number: int, source: str) -> None:
        if _ASKS_CPU.search(source):
            self._asking.add(number)
        for line in source.splitlines():
            code = line.partition("#")[0]
            is_forced = code.startswith(("import ", "from "))
            for name in re.findall(r"\w+", code):
                (self._forced if is_forced else self._chosen)[_bare(name)].add(number)
                if f'"{name}"' in code.replace("'", '"') and name.startswith("_"):
                    self._suffixes[name[1:]].add(number)

    def forces(self, variant: _Name) -> bool:
        return bool(self._forced.get(variant.whole))

    def choosers(self, variant: _Name) -> set[int]:
        """The files that name it under a condition: whole, or as `avx2` beside `core`."""
        found = set(self._chosen.get(variant.whole, ()))
        for word in variant.words:
            found |= self._suffixes.get(word, set())
            with_word = self._chosen.get(word, set())
            found |= with_word & self._chosen.get(
                variant.stem, set() if variant.stem else with_word
            )
        return found

    def asks_cpu(self, files: set[int]) -> bool:
        return not self._asking.isdisjoint(files)


class Variants:
    """Other packages pick among files such as `core_avx2.so` in ways of their own."""

    def __init__(self, bundle: Bundle, judgements: Mapping[Binary, Judgement]) -> None:
        self._bundle, self.judgements = bundle, judgements
        self._families = grouped(judgements, _family)
        self._is_asked_for = cache(self._has_native_chooser)
        self._runs_some = cache(self._find_fallback)
        self._words = cache(
            lambda key: frozenset().union(*(_name(twin).words for twin in self._families[key]))
        )

    def _find_fallback(self, key: tuple[str, str], cpu: Features) -> bool:
        found = (self.judgements[twin].findings.get(cpu) for twin in self._families[key])
        return any(finding is None or finding.verdict == UNKNOWN for finding in found)

    @cached_property
    def _mentions(self) -> _Mentions:
        flagged = (binary for binary, judgement in self.judgements.items() if judgement.findings)
        words = set[str]().union(*map(self._words, set(map(_family, flagged))))
        return _Mentions(self._bundle, words)

    @cached_property
    def _openers(self) -> dict[str, list[Binary]]:
        """By folder, the files that check the CPU and can open others."""
        found = (
            binary
            for binary, judgement in self.judgements.items()
            if judgement.checks_cpu
            and binary.needs
            and not _name(binary).words
            and any(name.startswith(("dlopen", "PyImport_Import")) for name in binary.needs.imports)
        )
        return grouped(found, lambda binary: os.path.dirname(binary.location))

    def _has_native_chooser(self, binary: Binary) -> bool:
        """Whether a file near it checks the CPU, can open others and holds its name."""
        name, folder = _name(binary), os.path.dirname(binary.location)
        folders = dict.fromkeys((folder, os.path.dirname(folder)))
        near = (other for at in folders for other in self._openers.get(at, ()))
        for other in islice(near, _MOST_OPENERS):
            data = map_file(other.path)
            # It may put the name together from its parts.
            if other is not binary and all(
                data.find(os.fsencode(part)) >= 0 for part in (name.stem, *name.words)
            ):
                return True
        return False

    def doubt(self, binary: Binary, cpu: Features) -> Finding | None:
        """For a build that this CPU cannot run, and nothing links to: what to say in its place.

        It is `ok` only where the code that names it also checks the CPU.
        """
        key, name = _family(binary), _name(binary)
        if len(self.judgements) == 1 or not self._words(key):
            return None
        has_fallback = self._runs_some(key, cpu)
        if len(self._families[key]) > 1 and not has_fallback:
            return None
        # Where only the folders differ, an import of the name may mean any of them.
        if (not name.words or isa_words(name.whole)) and self._mentions.forces(name):
            return None
        # `core.so` may be the one that needs more, beside `core_noavx.so`.
        choosers = self._mentions.choosers(name._replace(words=name.words or self._words(key)))
        if self._mentions.asks_cpu(choosers) or self._is_asked_for(binary):
            return _PASSED_OVER
        if not (has_fallback or choosers):
            return None
        finding = self.judgements[binary].findings[cpu]
        cause = (
            f"{finding.cause}. By its name it is for other CPUs, but no check was seen to pick it"
        )
        return finding._replace(verdict=UNKNOWN, cause=cause, remedy=VERIFY_IT)

"""The CPU that a site's own words name, among words for GPUs, racks, networks and owners.

Slurm's features are such words. Few of them are taken for a CPU, since a wrong one is too high.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from archflags.catalog.architectures import OtherArchitectureError, other_architecture
from archflags.catalog.cpu import Cpu
from archflags.catalog.instances import find_instance
from archflags.catalog.microarchs import find_microarch, microarch
from archflags.catalog.models import find_model
from archflags.catalog.spelling import squash
from archflags.files import read_table
from archflags.isa.levels import V1, find_level, level_of

_LINES = ("xeon", "epyc", "opteron")
_NAMES_ITS_LINE = (
    r"xeon|epyc|opteron|ryzen|threadripper|gold|silver|platinum|bronze|^(intel|amd)"
    r"|^e[357]\d{4}|^i[3579]\d{4}|^[elwx]5[3-6]\d\d$"
)
# `E5-2690` is also what sites call its v2, v3 and v4, and the other two are short for several.
_AT_LEAST = r".*e[357]\d{4}[a-z]?|(intel)?skylake|(amd)?zen"


class Reading(NamedTuple):
    word: str
    cpu: Cpu
    #: Sites also use the word for later CPUs, so a more exact word beside it counts.
    at_least: bool


@cache
def _table() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for kind, words in read_table(__file__, "data/site_words.txt"):
        table.setdefault(kind, []).extend(words.split())
    return table


def _bare(word: str) -> str:
    """`CPU_GEN:SKX` and `cpu-skx` say `skx`. What follows another key is not about the CPU."""
    return re.sub(r"^(cpu\w*[:=]|(cpu|u?arch)[-_:=])", "", word.lower())


def _vendor_in(words: Sequence[str]) -> str | None:
    """CPUID's name for the one vendor that the words give. `amd` beside `intel` is a GPU."""
    if "intel" in words or "xeon" in words:
        return "GenuineIntel"
    return "AuthenticAMD" if not {"amd", "epyc", "opteron"}.isdisjoint(words) else None


@lru_cache(maxsize=4096)
def _cpu(word: str, before: str, vendor: str | None) -> Cpu | None:
    key = squash(word)
    if cpu := find_microarch(re.sub(r"^(intel|amd)?[-_]?(xeon|epyc)[-_](?=[a-z])", "", word)):
        if key in _table()["everyday"] and cpu.identity.vendor != vendor:
            return None
        return cpu
    if before in _LINES and re.fullmatch(r"[a-z]?\d{3,4}[a-z]*(v\d)?", key):
        return find_model(f"{before} {word}")
    if key in ("epyc", "amdepyc") or (re.search(_NAMES_ITS_LINE, key) and re.search(r"\d.\d", key)):
        spaced = re.sub(r"(intel|amd|xeon|epyc|gold|silver|platinum|bronze)", r" \1 ", word)
        return find_model(spaced) or (find_model(f"epyc {word}") if key[:3] == "amd" else None)
    with suppress(OtherArchitectureError):
        return find_instance(word)
    return None


def readings(site_words: Sequence[str]) -> list[Reading]:
    """Each word that names a CPU."""
    words = [_bare(word) for word in site_words if len(word) < 100]
    vendor, found = _vendor_in(words), []
    for before, word in zip(["", *words], words, strict=False):
        key = squash(word)
        # These say no more than x86-64 does.
        if key in ("opteron", "amdopteron") or find_level(word) == V1:
            continue
        if cpu := _cpu(word, before, vendor):
            if key.endswith("skylake") and any(squash(w).startswith("avx512") for w in words):
                cpu = microarch("skylake-avx512")
            vague = find_level(word) or key.endswith("epyc") or re.fullmatch(_AT_LEAST, key)
            found.append(Reading(word, cpu, bool(vague)))
    return found


@lru_cache(maxsize=4096)
def architecture_in(site_words: tuple[str, ...]) -> str | None:
    """The other architecture that the words name, if none of them speaks for x86-64."""
    words = [_bare(word) for word in site_words if not word.isdigit()]
    if readings(site_words) or _vendor_in(words) or any(map(find_level, words)):
        return None
    for word in words:
        if re.sub(r"\d+$", "", squash(word)) in _table()["arm"]:
            return "aarch64"
        try:
            find_instance(word)
        except OtherArchitectureError as error:
            return error.architecture
    return next(filter(None, map(other_architecture, words)), None)


def deciding(found: Sequence[Reading]) -> list[Reading]:
    """The readings whose common features the node has: the exact ones, or else the highest."""
    exact = [reading for reading in found if not reading.at_least]
    return exact or sorted(found, key=lambda reading: level_of(reading.cpu.features))[-1:]

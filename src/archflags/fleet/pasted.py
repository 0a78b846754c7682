"""What the output of any tool says of a CPU, whatever its layout: flags, names and hypervisors."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from archflags.catalog.cpu import Cpu
from archflags.catalog.lookup import find_cpu
from archflags.fleet.denials import denied_words
from archflags.fleet.flag_lists import reads_only_leaf_1
from archflags.fleet.flags import features_of, words_of
from archflags.isa.features import ALWAYS, Features, find_feature
from archflags.isa.levels import LEVELS, V1, V2, V3, V4, Level

# The vector extensions, which every tool lists, and the level of the CPUs that have each.
RUNGS = {"sse3": V1, "ssse3": V1, "sse4.1": V1, "sse4.2": V2, "avx": V2, "avx2": V3, "avx512f": V4}

_HYPERVISORS = (
    r"(?i)\b(hypervisor|kvm(?!:)|qemu|vmware|virtualbox|innotek|xen|hvm|bochs|parallels|bhyve"
    r"|virtual machine|openstack|amazon ec2|google compute|droplet|wsl\d?|ahv|proxmox)\b"
)
_VENDOR = r"intel|amd|hygon|zhaoxin"
_PRODUCT = (
    r"xeon|core|epyc|ryzen|pentium|celeron|atom|athlon|opteron|phenom|processor|cpu|c86|fx|apu"
)
# From the first word of a name to what ends a value: a quote, a separator or the next label.
_NAME = (
    rf"(?i)\b(?:{_VENDOR}|xeon|epyc|ryzen|common kvm|qemu virtual)(?![a-z\d])"
    r"""(?:(?!\s\S+:\s|\s\(\d[\d.]*-?\ ?[mg]hz)[^"',;|=<>\t]){1,100}"""
)
_OTHER_DEVICES = r"(?i)\b(gpu|vga|display|bridge|controller|audio|chipset|driver|board)\b"
_NUMBERS = r"(?i)\b\w+ Family \d+ Model \d+(?: Stepping \d+)?(?:, \w+)?"
_MOST_NAMES = 50


class Paste(NamedTuple):
    words: frozenset[str]
    #: What it shows, which is not yet `usable()`, and what it says is absent.
    shown: Features
    absent: Features
    hypervisor: bool

    @property
    def claimed_level(self) -> Level:
        """The level that goes with its highest vector extension."""
        return max((RUNGS[name] for name in self.shown & RUNGS.keys()), default=V1)

    @property
    def is_complete(self) -> bool:
        """It goes beyond the famous flags, and accounts for all of the level that it claims."""
        if self.shown.isdisjoint(RUNGS) or reads_only_leaf_1(self.words):
            return False
        is_thorough = not self.words.isdisjoint({"fpu", "cx16"})
        accounted_for = LEVELS[self.claimed_level] - ALWAYS <= self.shown | self.absent
        return "pni" in self.words or (is_thorough and accounted_for)


def _flag_words(text: str) -> Iterator[str]:
    """The words of the lines that list flags or start with one. Other lines are prose."""
    for line in dict.fromkeys(text.split("\n")):
        words = words_of(re.sub(r"(?<![\w-])-m(?=\w)", "", line))
        known = [word.known or bool(find_feature(word.text)) for word in words]
        # The BSDs put a register's flags in angle brackets, however few they are.
        if any(known[:1]) or sum(known) >= (1 if "<" in line else 3):
            yield from (word.text for word in words)


def read_paste(text: str) -> Paste:
    denied = denied_words(text)
    words = frozenset(_flag_words(text)) - denied
    absent = features_of(denied)
    shown = features_of(words) - absent if "sse2" in words else frozenset()
    return Paste(words, shown, absent, shows_hypervisor(text, denied))


def shows_hypervisor(text: str, denied: Collection[str] = ()) -> bool:
    return any(word.lower() not in denied for word in re.findall(_HYPERVISORS, text))


def _meaning(candidate: str) -> tuple[str, Cpu] | None:
    """In a table, other columns follow the name."""
    in_column = re.split(r"(?<=hz)\s|(?<=\w\w\w\d)\s\s(?!\s*(?:v\d|@))", candidate, flags=re.I)[0]
    for name in (candidate, in_column, re.split(r"(?<=[a-z])\s\s\s*(?=\S+(?:\s|$))", in_column)[0]):
        if re.search(r"\d|kvm", name, re.I) and (cpu := find_cpu(name)):
            return name, cpu
    return None


def model_names(text: str) -> dict[str, Cpu | None]:
    """Each CPU that the text names, with None for one that is unknown."""
    lines = [line for line in text.split("\n") if not re.search(_OTHER_DEVICES, line[:200])]
    candidates = dict.fromkeys(name.strip() for line in lines for name in re.findall(_NAME, line))
    names: dict[str, Cpu | None] = {}
    for candidate in candidates:
        if re.search(rf"(?i)\b({_PRODUCT})\b", candidate) and len(names) < _MOST_NAMES:
            if meaning := _meaning(candidate):
                names[" ".join(meaning[0].split())] = meaning[1]
            elif re.search(r"\d{3}", candidate):
                names[candidate] = None
    # Pentiums share their family and model with Cores, so a brand says more than these.
    for numbers in [] if names else re.findall(_NUMBERS, text)[:_MOST_NAMES]:
        names[numbers] = (_meaning(numbers) or (numbers, None))[1]
    return names

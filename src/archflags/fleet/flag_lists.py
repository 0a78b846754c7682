"""Finding the lists of CPU flags in any text. Labels are translated, so only content counts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from archflags.fleet.denials import denied_words
from archflags.fleet.flags import Word, features_of, words_of
from archflags.isa.features import Features, usable

# How the kernel's own order starts.
_KERNEL_STARTS = {("fpu", second) for second in ("vme", "de", "pse", "tsc")}

# At the very end and after these flags, these are what a cut leaves of fma4, 3dnowprefetch and
# rtm_always_abort.
_STUMPS = {"fma": "xop", "3dnow": "lahf_lm", "rtm": "md_clear"}


class FlagList(NamedTuple):
    #: Already `usable()`.
    features: Features
    hypervisor: bool
    #: It is the system's own list, which holds all that the CPU has.
    complete: bool
    #: It starts as the kernel's does, and ends before the flag of 64-bit CPUs.
    lacks_lm: bool


def flag_lists(text: str) -> list[FlagList]:
    """One list for each core or output in the text."""
    lists: list[FlagList] = []
    if "machdep.cpu." in text:
        text, lists = _take_sysctl_lists(text)
    *labelled, last = text.split(":")
    for value in (*(f"{value}:" for value in labelled if "s" in value or "S" in value), last):
        lists += _lists_in(value)
    return lists


def ends_in_flags(text: str) -> bool:
    """Whether the text stops within a list that Linux printed, with no line end."""
    last = text[text.rfind(":") + 1 :]
    return not last.endswith("\n") and bool(re.fullmatch(r"\s*fpu (vme|de)[\w\s.]*", last))


def _take_sysctl_lists(text: str) -> tuple[str, list[FlagList]]:
    """macOS spreads one list over three keys. A key that comes again starts another list."""
    pattern = r"machdep\.cpu\.((?:leaf7_|ext)?features) ?[:=]([-A-Z\d_.x\s]*)"
    outputs: list[dict[str, str]] = []
    for key, value in re.findall(pattern, text):
        if not outputs or key in outputs[-1]:
            outputs.append({})
        outputs[-1][key] = value.strip()
    lists = [_sysctl_list(" ".join(output.values())) for output in outputs]
    return re.sub(pattern, "", text), lists


@lru_cache(maxsize=1024)
def _sysctl_list(text: str) -> FlagList:
    return _flag_list([word.text for word in words_of(text)], frozenset())


@lru_cache(maxsize=4096)
def _lists_in(value: str) -> tuple[FlagList, ...]:
    """The lists in the text from one colon up to and including the next."""
    if not re.search(r"(?i)s\s*s\s*e|fpu (vme|de)", value):
        return ()
    if value.endswith(":"):
        # The last word is the next label.
        value = value[:-1].rsplit(None, 1)[0]
    lists = []
    absent = features_of(denied_words(value))
    # Punctuation ends a list: a prompt, a fence or JSON's closing quote.
    for position, run in enumerate(re.split(r"""[^\w\s.,-]""", value.lstrip(" \t\"'[`"))):
        for words in _split_lists(_without_prose(words_of(run))):
            starts_a_value = position == 0 or "fpu" in words
            if _is_from_the_kernel(words) or (starts_a_value and "sse2" in words):
                lists.append(_flag_list(words, absent))
    return tuple(lists)


def _without_prose(words: list[Word]) -> list[str]:
    """Drop the last lines while no more than half of each is flags: `it has no avx2`."""
    end, balance = len(words), 0
    for index in reversed(range(len(words))):
        balance += 1 if words[index].known else -1
        if index == 0 or "\n" in words[index - 1].gap:
            if balance > 0:
                break
            end, balance = index, 0
    return [word.text for word in words[:end]]


def _split_lists(words: list[str]) -> Iterator[list[str]]:
    """Lists may follow each other with no label, as `cut -d: -f2` prints them."""
    starts = [
        i for i, word in enumerate(words) if word == "fpu" and _is_from_the_kernel(words[i : i + 2])
    ]
    for start, end in zip([0, *starts], [*starts, len(words)], strict=True):
        yield words[start:end]


def _is_from_the_kernel(words: list[str]) -> bool:
    return tuple(words[:2]) in _KERNEL_STARTS


def reads_only_leaf_1(words: Collection[str]) -> bool:
    """WSL 1 and some tools print CPUID's first leaf raw, with OSXSAVE, and none of the later."""
    return "osxsave" in words and "sahf" not in features_of(words)


def _flag_list(words: list[str], absent: Features) -> FlagList:
    lacks_lm = (
        _is_from_the_kernel(words) and "cx8" in words and not {"lm", "em64t", "sse3"} & set(words)
    )
    is_raw = "fpu" in words or "pni" in words
    if words and _STUMPS.get(words[-1]) in words:
        words = words[:-1]
    return FlagList(
        usable(features_of(words) - absent),
        hypervisor="hypervisor" in words or "vmm" in words,
        complete=is_raw and not lacks_lm and not reads_only_leaf_1(words),
        lacks_lm=lacks_lm,
    )

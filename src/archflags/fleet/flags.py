"""The words of a flag list, put together again however it was wrapped, and their features."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from archflags.catalog.architectures import OtherArchitectureError
from archflags.errors import ArchflagsError, did_you_mean
from archflags.files import read_table
from archflags.fleet.denials import MARKS, denied_words
from archflags.isa.features import FEATURES, Features, feature_named, find_feature

# From the sysctl of macOS, FreeBSD, Coreinfo, libvirt, py-cpuinfo and node-feature-discovery.
_OTHER_SPELLINGS = {
    "aesni": "aes",
    "avx1.0": "avx",
    "avx512vpopcnt": "avx512vpopcntdq",
    "clfsopt": "clflushopt",
    "fma3": "fma",
    "lahf": "sahf",
    "lahf-sahf": "sahf",
    "pclmuldq": "pclmul",
    "prefetchw": "prfchw",
    "rdwrfsgs": "fsgsbase",
}
_LONGEST_FLAG = 24
_MOST_TYPED_WORDS = 24


class Word(NamedTuple):
    text: str
    #: The white space after it.
    gap: str

    @property
    def known(self) -> bool:
        return self.text in _vocabulary()


@cache
def _vocabulary() -> dict[str, str | None]:
    """Every known flag, and the feature that it stands for."""
    others = [word for (line,) in read_table(__file__, "other_flags.txt") for word in line.split()]
    features = {word: row.name for row in FEATURES.values() for word in (row.name, row.linux)}
    return {**dict.fromkeys(others), **features, **_OTHER_SPELLINGS}


@cache
def _beginnings() -> frozenset[str]:
    return frozenset(word[: end + 1] for word in _vocabulary() for end in range(len(word)))


def words_of(text: str) -> list[Word]:
    """The words in lower case. Pieces that together spell a flag (`fma`, `4`) are one word."""
    pieces = [Word(*piece) for piece in re.findall(r"([\w.][\w.-]*)[^\w\s.]*(\s*)", text.lower())]
    if all(piece.known for piece in pieces):
        return pieces
    words: list[Word] = []
    # In a single line, such as YAML makes of a paste, any space may have been a line end.
    break_mark = "\n" if "\n" in text.strip() else ""
    start = 0
    while start < len(pieces):
        word, end = _longest_flag(pieces, start, break_mark)
        words.append(word)
        start = end
    if len(words) < len(pieces):
        return _without_fragments(words)
    return words


def _longest_flag(pieces: list[Word], start: int, break_mark: str) -> tuple[Word, int]:
    """The longest flag that begins with this piece, or else the piece; and where it ends."""
    known = _vocabulary()
    best, joined = (pieces[start], start + 1), ""
    for end, (text, gap) in enumerate(pieces[start : start + _LONGEST_FLAG], start + 1):
        joined += text
        if joined in known:
            best = Word(joined, gap), end
        if joined not in _beginnings() or break_mark not in gap:
            break
    return best


def _without_fragments(words: list[Word]) -> list[Word]:
    """Where lines break mid-word, `avx` beside an unknown piece may be part of a newer flag."""
    breaks = [word.gap.lstrip(" ") for word in words[:-2] if "\n" in word.gap]
    bare_break = min(breaks, key=len, default=None)
    whole = words[:1]
    for word in words[1:]:
        last = whole[-1]
        if last.gap == bare_break and not (last.known and word.known) and word is not words[-1]:
            whole[-1] = Word("unknown", word.gap)
        else:
            whole.append(word)
    return whole


def features_of(words: Collection[str]) -> Features:
    known = _vocabulary()
    # `rtm_` and `rtm...` are pieces of another flag, not more spellings of `rtm`.
    others = [word for word in words if word not in known and not re.search(r"^_|_$|\.\.", word)]
    found = {*map(known.get, words), *map(find_feature, others)}
    if "sha512" not in found:
        # Hygon and Zhaoxin give these names to instructions of their own. Intel's come with SHA512.
        found -= {"sm3", "sm4"}
    return frozenset(filter(None, found))


def _refuse_misspelt(words: Sequence[str]) -> None:
    """A pasted line may hold flags newer than our tables, but a short one was typed."""
    for word in words:
        if word not in _vocabulary() and not find_feature(word) and did_you_mean(word, FEATURES):
            feature_named(word)


def features_in(text: str) -> Features:
    """The features in a pasted Flags line, with or without its label. Not yet `usable()`."""
    # `-mavx` is GCC's way to say that AVX is there, and `-avx` is LLVM's to say that it is not.
    present = re.sub(r"(?<![\w.-])-(m|[\w.-]+)", "", text)
    words = [word.text for word in words_of(present)]
    if "asimd" in words and "sse2" not in words:
        raise OtherArchitectureError("these are the flags of an Arm CPU", "aarch64")
    denied = denied_words(text)
    if len(words) <= _MOST_TYPED_WORDS and present == text:
        _refuse_misspelt([w for w in words if w not in MARKS and not w.startswith("no-")])
    features = features_of(words) - features_of(denied)
    if not features:
        raise ArchflagsError(
            "there is no x86-64 feature among these flags",
            "Paste the whole Flags line of `lscpu` or /proc/cpuinfo.",
        )
    return features

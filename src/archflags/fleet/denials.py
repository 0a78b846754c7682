"""The flags that a text names only to say that they are absent: `!avx`, `sse4.2=off`, `[AVX2]`."""

from __future__ import annotations

import re

from archflags.isa.features import find_feature

_MENTION = r"""(?x) (?<![\w.-])
    (?P<before> -mno- | --?disable- | no[-_] | -m | [!~^\[-] | (?:no|not|without|lacks)\ + )?
    (?P<word> [a-z0-9][\w.-]{0,24} )
    (?= ["']? (?P<gap> \s* [=:]? [ \t]* ) ["']? (?P<mark> [^\s,;|"'}]{0,20} ) )
"""
_YES = {"on", "yes", "y", "true", "1", "enabled", "supported", "present", "available", "*"}
_NO = {"off", "no", "n", "not", "false", "0", "disabled", "unsupported", "absent", "missing"}
_NO |= {"unavailable", "none", "n/a", "-", "?", "\N{BALLOT X}", "\N{CROSS MARK}"}
MARKS = _YES | _NO
# Without the first, the second is not there either.
_ALSO = {"osxsave": "xsave", "sse4": "sse4.1", "avx512": "avx512f", "avx-512": "avx512f"}


def _verdict_after(gap: str, mark: str) -> bool | None:
    """Whether what follows a flag says that it is there; None if it says nothing."""
    bare = mark.strip("[]().")
    # GCC translates `[enabled]`, so only a word that is known to mean yes counts as one.
    is_value = "=" in gap or (mark.startswith("[") and not find_feature(bare))
    if "\n" in gap and not is_value:
        return None
    if bare in _YES:
        return True
    return False if is_value or bare in _NO else None


def denied_words(text: str) -> set[str]:
    """In lower case. A denial anywhere outweighs every mention, so doubt lowers the answer."""
    denied: set[str] = set()
    affirmed: set[str] = set()
    for mention in re.finditer(_MENTION, text.lower()):
        before, word, gap, mark = mention.groups("")
        verdict = _verdict_after(gap, mark)
        if before == "-mno-":
            # `-mno-sse4 [disabled]` denies nothing.
            is_denied = not mark.startswith("[disabled")
        elif before.endswith(" "):
            # In `avx no fma yes`, the `no` belongs to the flag before.
            is_denied = verdict is not True
        elif before == "[":
            is_denied = mark.startswith("]") or verdict is False
        else:
            is_denied = before not in ("", "-m") or verdict is False
        (denied if is_denied else affirmed).add(word)
    if "lzcnt" in affirmed:
        # Linux calls LZCNT `abm`, but to GCC that is AMD's bundle, which Intel's parts lack.
        denied.discard("abm")
    return denied | {_ALSO[word] for word in denied & _ALSO.keys()}

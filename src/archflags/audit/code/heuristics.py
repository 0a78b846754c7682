"""The fitted thresholds and names of heuristics.txt, and what symbols' names give away."""

from __future__ import annotations

import re
from functools import cache

from archflags.files import read_table

_ROWS = read_table(__file__, "heuristics.txt")


def alternatives(key: str) -> str:
    return "|".join(value for own, value, _ in _ROWS if own == key)


def threshold(key: str) -> int:
    return int(alternatives(key))


def features(key: str) -> frozenset[str]:
    return frozenset(alternatives(key).split("|"))


_ISA = alternatives("isa-word")
# In a mangled C++ name, an E or the P of a pointer argument follows the word.
_ISA_WORD = re.compile(
    rf"[-_.]?(?:(?<![a-z])|(?=avx))(?:{_ISA})(?:(?![a-z0-9])|(?-i:(?=[EP])))", re.IGNORECASE
)
_PLAIN_WORD = re.compile(
    rf"[-_.]?(?<![a-z])(?:{alternatives('plain-word')})(?![a-z0-9])", re.IGNORECASE
)
_CPU_CHECK = re.compile(alternatives("cpu-check"))
_CPU_HINT = re.compile(
    rf"{alternatives('cpu-hint')}|(?:has|have|supports?|use)_?(?:{_ISA})",
    re.IGNORECASE,
)
_NEVER_RETURNS = re.compile(
    r"(?:abort|_?exit|_Exit|quick_exit|pthread_exit|errx?|__assert_fail|__stack_chk_fail"
    r"|_{0,2}(?:sig)?longjmp(?:_chk)?|__cxa_(?:re)?throw|_Unwind_Resume|_ZSt\d+(?:__throw|terminate).*)"
)


def without_isa(name: str) -> str:
    """`dot` for `dot_avx2`: what the variants of one function or file have in common."""
    return _ISA_WORD.sub("", name)


def isa_words(name: str) -> list[str]:
    return [word.strip("-_.").lower() for word in _ISA_WORD.findall(name)]


def family_of(name: str) -> str:
    """As `without_isa`, and also without what marks the plain build, as in `dot_generic`."""
    return _PLAIN_WORD.sub("", without_isa(name))


def names_isa(name: str) -> bool:
    return bool(_ISA_WORD.search(name))


def is_called_after_check(symbol: str) -> bool:
    """An export that, by a published interface, only code for the same CPU calls."""
    return bool(re.match(alternatives("checked-export"), symbol))


def tells_of_cpu(symbol: str) -> bool:
    """An import through which code can learn what the CPU has."""
    return bool(_CPU_CHECK.search(symbol))


@cache
def may_tell_of_cpu(symbol: str) -> bool:
    """One that does, or whose name suggests it."""
    return tells_of_cpu(symbol) or bool(_CPU_HINT.search(symbol))


def may_not_return(symbol: str) -> bool:
    """An import that may end the program without a crash, or replace it."""
    return symbol.startswith(("exec", "fexec")) or symbol.lower().endswith("exit")


def never_returns(symbol: str) -> bool:
    return bool(_NEVER_RETURNS.fullmatch(symbol))

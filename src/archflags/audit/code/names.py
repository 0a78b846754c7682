"""What the names of symbols and files give away."""

from __future__ import annotations

import re

_ISA = (
    r"avx(?:512\w*?|2|only)?|s?sse[2-4][._]?[12a]?|fma[34]?|bmi[12]?|x86[-_]64[-_]v[234]|aesni"
    r"|shani|p?clmul|amx|vnni|popcnt|nehalem|sandybridge|haswell|skylake\w*?|icelake|alderlake"
    r"|cascadelake|cooperlake|sapphirerapids|zen[1-5]?|znver[1-5]|barcelona|bobcat|bulldozer"
    r"|piledriver|steamroller|excavator|opteron|prescott|core2|penryn|dunnington|rdrand|rdseed"
)
# In a mangled C++ name, an E follows the word.
_ISA_WORD = re.compile(
    rf"[-_.]?(?:(?<![a-z])|(?=avx))(?:{_ISA})(?:(?![a-z0-9])|(?-i:(?=E)))", re.IGNORECASE
)
_CPU_CHECK = re.compile(
    rf"cpu_?(?:model|feature|flag|indicator|support|has|info|cap|detect)|cpuid|ia32cap"
    rf"|_rtld_global_ro|HardwareSupport|SupportedTargets|(?:has|have|supports?|use)_?(?:{_ISA})",
    re.IGNORECASE,
)
_NEVER_RETURNS = re.compile(
    r"(?:abort|_?exit|_Exit|quick_exit|pthread_exit|errx?|__assert_fail|__stack_chk_fail"
    r"|_{0,2}(?:sig)?longjmp(?:_chk)?|__cxa_(?:re)?throw|_Unwind_Resume|_ZSt\d+(?:__throw|terminate).*)"
)


def without_isa(name: str) -> str:
    """`dot` for `dot_avx2`: what the variants of one function or file have in common."""
    return _ISA_WORD.sub("", name)


def names_isa(name: str) -> bool:
    # The vector function ABI spells the ISA as a letter after `_ZGV`.
    return bool(_ISA_WORD.search(name)) or name.startswith("_ZGV")


def tells_of_cpu(symbol: str) -> bool:
    """An import through which code can learn what the CPU has."""
    return bool(_CPU_CHECK.search(symbol))


def may_not_return(symbol: str) -> bool:
    """An import that may end the program without a crash, or replace it."""
    return symbol.startswith(("exec", "fexec")) or symbol.lower().endswith("exit")


def never_returns(symbol: str) -> bool:
    return bool(_NEVER_RETURNS.fullmatch(symbol))

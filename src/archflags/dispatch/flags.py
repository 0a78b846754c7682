"""A project's flags, sorted into those that every compile gets and those about depfiles."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError

#: Merging needs machine code, with each function and variable in a section of its own.
SPLITTING = ("-fno-lto", "-DARCHFLAGS_NO_LTO", "-ffunction-sections", "-fdata-sections")

# A precompiled header suits one tier only; its text is included all the same.
_DROPPED = ("-c", "-gsplit-dwarf", "-Winvalid-pch", "-fwhole-program-vtables")
_NO_OBJECT = ("-E", "-S", "-M", "-MM", "-fsyntax-only", "-emit-llvm", "-m32", "-mx32", "-m16")


class Flags(NamedTuple):
    common: list[str]
    #: -MD and its kin, but for -MF. Empty if no depfile was asked for.
    depending: list[str]
    depfile: Path


def sort_flags(flags: Sequence[str], output: Path) -> Flags:
    common: list[str] = []
    depending: list[str] = []
    depfile = output.with_suffix(".d")
    words = iter(flags)
    for word in words:
        if word in _NO_OBJECT:
            raise ArchflagsError(f"{word} gives no x86-64 object", "Take it out of the flags.")
        if word == "-o":
            raise ArchflagsError("-o is among the compiler's flags", "Put it before the `--`.")
        if word.startswith("-MF"):
            depfile = Path(word[3:] or next(words, ""))
        elif word.startswith(("-Wp,-MD,", "-Wp,-MMD,")):
            _, kind, name = word.split(",", 2)
            depending.append(kind)
            depfile = Path(name)
        elif word.startswith(("-MT", "-MQ")):
            depending += [word[:3], word[3:] or next(words, "")]
        elif word in ("-MD", "-MMD", "-MP"):
            depending.append(word)
        elif word == "-include-pch" and common[-1:] == ["-Xclang"]:
            common.pop()
            next(words, None), next(words, None)
        elif word not in _DROPPED:
            common.append(word)
    if not {"-MD", "-MMD"} & set(depending):
        depending = []
    elif not {"-MT", "-MQ"} & set(depending):
        depending += ["-MQ", str(output)]
    return Flags(common, depending, depfile)

"""A project's flags, sorted into those that every compile gets and those about depfiles."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError

#: Merging needs each function and variable in a section of its own.
SPLITTING = ("-ffunction-sections", "-fdata-sections")

# A precompiled header suits one tier only; its text is included all the same.
_DROPPED = ("-c", "-gsplit-dwarf", "-Winvalid-pch", "-fwhole-program-vtables")
_NO_OBJECT = ("-E", "-S", "-M", "-MM", "-fsyntax-only", "-emit-llvm", "-m32", "-mx32", "-m16")
_DEBUGGING = r"-g([0-3]|gdb[0-3]?|lldb|dwarf(-\d)?|line-\w+-only|mlt)?"


class Flags(NamedTuple):
    common: list[str]
    #: -MD and its kin, but for -MF. Empty if no depfile was asked for.
    depending: list[str]
    depfile: Path

    def last(self, pattern: str) -> str:
        """The last flag that the pattern matches whole, which is the one that counts; or ''."""
        return next((flag for flag in reversed(self.common) if re.fullmatch(pattern, flag)), "")

    @property
    def wants_lto(self) -> bool:
        return self.last(r"-flto(=.*)?|-fno-lto").startswith("-flto")

    @property
    def wants_debugging(self) -> bool:
        return self.last(_DEBUGGING) not in ("", "-g0", "-ggdb0")


def _expanded(flags: Sequence[str], reading: frozenset[str] = frozenset()) -> Iterator[str]:
    """The flags, with those of response files in their place."""
    for flag in flags:
        if flag.startswith("@") and flag not in reading and Path(flag[1:]).is_file():
            try:
                words = shlex.split(Path(flag[1:]).read_text("utf-8-sig", "surrogateescape"))
            except (OSError, ValueError) as error:
                raise ArchflagsError(f"cannot read its flags: {error}", file=flag[1:]) from None
            yield from _expanded(words, reading | {flag})
        else:
            yield flag


def sort_flags(flags: Sequence[str], output: Path) -> Flags:
    common: list[str] = []
    depending: list[str] = []
    depfile = output.with_suffix(".d")
    words = _expanded(flags)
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

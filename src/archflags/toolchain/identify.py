"""Finding out which compiler a command is."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence

from archflags.catalog.compilers import MACROS, Compiler, family_named, version_named
from archflags.errors import ArchflagsError
from archflags.toolchain.programs import run

_NAME_ONE = "Name a program, or a compiler and its version, such as gcc@10.2."

#: The arguments for which a compiler prints its macros, and MSVC its banner.
QUERY = ["-E", "-dM", "-x", "c", os.devnull]


class OtherTargetError(ArchflagsError):
    """A sound compiler that does not build for x86-64."""


# `emit setuptools` copies the next two functions, so they use only the standard library.


def setuptools_compiler() -> str:
    """The compiler command that setuptools would run."""
    if sysconfig.get_platform().startswith("win"):
        return "cl"
    return os.environ.get("CC", "").strip() or sysconfig.get_config_var("CC") or "cc"


def recognise(output: str, signs: list[list[str]]) -> tuple[str, tuple[int, ...], bool] | None:
    """A compiler's family, its version and whether it builds for x86-64, from what it printed."""
    if banner := re.search(r"(?:Microsoft.*C/C\+\+.*?|MSC v\.)(\d\d)\.?(\d\d)\b(.*)", output):
        return "msvc", (int(banner[1]), int(banner[2])), bool(re.search("x64|AMD64", banner[3]))
    macros = dict(re.findall(r"(?m)^#define (\w+) (\d+)\s*$", output))
    family, _, *parts = next((row for row in reversed(signs) if row[1] in macros), ["-", ""])
    numbers = [macros.get(part, "0") for part in parts]
    if len(numbers) == 1:
        numbers = [numbers[0][:4], numbers[0][4 : 5 if len(numbers[0]) == 6 else 6]]
    return None if family == "-" else (family, tuple(map(int, numbers)), "__x86_64__" in macros)


def compiler_command(spelled: str | None = None) -> list[str]:
    """The words of the compiler that the user named, or else of $CC, or else `cc`."""
    text = spelled or os.environ.get("CC", "").strip() or "cc"
    try:
        return [text] if shutil.which(text) else shlex.split(text) or ["cc"]
    except ValueError as error:
        raise ArchflagsError(f"cannot read the compiler {text!r}: {error}", _NAME_ONE) from None


def identify(command: Sequence[str]) -> Compiler:
    """Run the compiler. It is an error if its family is unknown or its target is not x86-64."""
    if list(command) == ["cl"] and not shutil.which("cl"):
        # setuptools finds a cl that is not on PATH. The one that built Python stands in for it.
        output = sys.version
    else:
        done = run([*command, *QUERY], hint=_NAME_ONE, timeout=60)
        output = done.stdout + done.stderr
    found = recognise(output, MACROS)
    if found is None:
        raise ArchflagsError(f"{shlex.join(command)} is not a known compiler", _NAME_ONE)
    family, version, for_x86_64 = found
    if not for_x86_64:
        raise OtherTargetError(f"{shlex.join(command)} does not build for x86-64", _NAME_ONE)
    return Compiler(family, version)


def compiler_named(spelled: str | None = None) -> Compiler:
    """The compiler that `gcc@10.2`, a program's name or, by default, $CC stands for."""
    name, at, version = (spelled or "").rpartition("@")
    if at and not shutil.which(compiler_command(spelled)[0]):
        return Compiler(family_named(name), version_named(version))
    return identify(compiler_command(spelled))

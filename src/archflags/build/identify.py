"""Finding out which compiler a command is."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence

from archflags.catalog.compilers import Compiler, family_named, parse_version
from archflags.errors import ArchflagsError

_NAME_ONE = "Name a program, or a compiler and its version, such as gcc@10.2."

# A macro that marks the family, and those that hold its version. Imitators come before originals.
_SIGNS = {
    "nvhpc": ("__NVCOMPILER", "__NVCOMPILER_MAJOR__", "__NVCOMPILER_MINOR__"),
    "icx": ("__INTEL_LLVM_COMPILER", "__INTEL_LLVM_COMPILER"),
    "apple-clang": (
        "__apple_build_version__",
        "__clang_major__",
        "__clang_minor__",
        "__clang_patchlevel__",
    ),
    "clang": ("__clang__", "__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


def compiler_command(spelled: str | None = None) -> list[str]:
    """The words of the compiler that the user named, or else of $CC, or else `cc`."""
    text = spelled or os.environ.get("CC", "").strip() or "cc"
    try:
        return [text] if shutil.which(text) else shlex.split(text) or ["cc"]
    except ValueError as error:
        raise ArchflagsError(f"cannot read the compiler {text!r}: {error}", _NAME_ONE) from None


def _output(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = getattr(error, "strerror", "it does not answer")
        raise ArchflagsError(f"cannot run the compiler {command[0]}: {reason}", _NAME_ONE) from None
    return done.stdout + done.stderr


def _from_macros(macros: dict[str, str]) -> Compiler | None:
    # Intel's classic compiler poses as GCC, and takes other flags.
    if "__INTEL_COMPILER" in macros and "__INTEL_LLVM_COMPILER" not in macros:
        return None
    for family, (sign, *parts) in _SIGNS.items():
        if sign in macros:
            version = tuple(int(macros.get(part, 0)) for part in parts)
            if family == "icx":
                # YYYYMMPP, but for the first release's YYYYMP.
                digits = str(version[0])
                version = (int(digits[:4]), int(digits[4 : 5 if len(digits) == 6 else 6]))
            return Compiler(family, version)
    return None


def identify(command: Sequence[str]) -> Compiler:
    """Run the compiler. It is an error if its family is unknown or its target is not x86-64."""
    output = _output([*command, "-E", "-dM", "-x", "c", os.devnull])
    macros = dict(re.findall(r"^#define (\w+) (\d+)\s*$", output, re.MULTILINE))
    compiler, for_x86_64 = _from_macros(macros), "__x86_64__" in macros
    if banner := re.search(r"Microsoft.*C/C\+\+.*?(\d+\.\d+)\.\d+(.*)", output):
        compiler, for_x86_64 = Compiler("msvc", parse_version(banner[1])), "x64" in banner[2]
    if compiler is None:
        raise ArchflagsError(f"{shlex.join(command)} is not a known compiler", _NAME_ONE)
    if not for_x86_64:
        raise ArchflagsError(f"{shlex.join(command)} does not build for x86-64", _NAME_ONE)
    return compiler


def compiler_named(spelled: str | None = None) -> Compiler:
    """The compiler that `gcc@10.2`, a program's name or, by default, $CC stands for."""
    name, at, version = (spelled or "").rpartition("@")
    if at and not shutil.which(compiler_command(spelled)[0]):
        return Compiler(family_named(name), parse_version(version))
    return identify(compiler_command(spelled))

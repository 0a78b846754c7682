from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig


class CompilerError(RuntimeError):
    """The compiler is missing, or cannot build for the fleet."""


def _command(compiler: str | None) -> list[str]:
    """The words of the compiler that was named, or else of the one that setuptools would run."""
    if not compiler and sysconfig.get_platform().startswith("win"):
        return ["cl"]
    text = compiler or os.environ.get("CC", "").strip() or sysconfig.get_config_var("CC") or "cc"
    try:
        return [text] if shutil.which(text) else shlex.split(text) or ["cc"]
    except ValueError as error:
        raise CompilerError(f"cannot read the compiler {text!r}: {error}") from None


def _output(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


def _msvc_flags(program: str, steps: list[tuple[tuple[int, ...], list[str]]]) -> list[str]:
    if shutil.which(program):
        banner = re.search(r"(\d+)\.(\d+)\.\d+(.*)", _output([program]).stderr)
    else:
        # setuptools finds a cl that is not on PATH. The one that built Python stands in for it.
        banner = re.search(r"MSC v\.(\d\d)(\d\d)(.*)", sys.version)
    if banner is None:
        raise CompilerError(f"cannot tell the version of {program}")
    if not re.search("x64|AMD64", banner[3]):
        return []
    for since, flags in steps:
        if (int(banner[1]), int(banner[2])) >= since:
            return list(flags)
    raise CompilerError(f"MSVC {banner[1]}.{banner[2]} is too old to build for the fleet")


def flags_of(
    compiler: str | None, launcher: str, msvc_steps: list[tuple[tuple[int, ...], list[str]]]
) -> list[str]:
    """The launcher knows every compiler but MSVC. One for another target gets no flags."""
    command = _command(compiler)
    if re.fullmatch(r"(?i)(.*[\\/])?cl(\.exe)?", command[0]):
        return _msvc_flags(command[0], msvc_steps)
    for program in (command[0], "sh"):
        if not shutil.which(program):
            raise CompilerError(f"cannot run {program}: it is not on PATH")
    if "__STDC__" not in _output([*command, "-E", "-dM", "-x", "c", os.devnull]).stdout:
        raise CompilerError(f"{command[0]} is no compiler that archflags knows")
    done = _output(["sh", "-c", launcher, "archflags-launcher", "--flags", *command])
    if done.returncode:
        raise CompilerError(done.stderr.replace("archflags: error: ", "").strip())
    return done.stdout.split()

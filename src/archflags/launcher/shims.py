"""Finding the compilers that a build could run, and putting shims in their place."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress

from archflags.catalog.compilers import PROGRAMS
from archflags.launcher.install import SHIMS, Installed

#: The variables that name a compiler, and the programs that each stands for when it is unset.
VARIABLES = {
    "CC": ("cc", "gcc", "clang"),
    "CXX": ("c++", "g++", "clang++"),
    "FC": ("gfortran",),
    **dict.fromkeys(
        ("F77", "F90", "CUDACXX", "CUDAHOSTCXX", "NVCC", "LDSHARED", "LDCXXSHARED"), ()
    ),
    **dict.fromkeys(("RUSTC", "RUSTC_WRAPPER"), ()),
}

# These must see the final flags, so the launcher runs before them.
_CACHES = ("ccache", "sccache", "distcc", "icecc")
# The launcher gives these a setting, and leaves their compiles to the other shims.
_TOOLS = ("go", "conan", "bazel", "bazelisk")

#: The programs that get a shim, for Python and `grep -E` alike. A target of several parts must be
#: x86-64; the launcher asks the likes of musl-gcc and avr-gcc.
PROGRAM_NAME = (
    r"((x86_64|amd64)-.*-|[^-]+-)?"
    f"({'|'.join(map(re.escape, PROGRAMS))})"
    r"(-new|-cl)?(-?[0-9][0-9.]*)?(-posix|-win32)?"
    f"|{'|'.join((*_CACHES, *_TOOLS))}"
)

# Build systems look for these beside the compiler.
_COMPANION = r"(.*-)?(ar|ranlib|nm|strip|objcopy|objdump|clang-scan-deps)(-[0-9.]+)?"


def _programs_in(folder: str, pattern: str) -> dict[str, str]:
    try:
        names = list(filter(re.compile(pattern).fullmatch, os.listdir(folder)))
    except OSError:
        return {}
    paths = {name: os.path.join(folder, name) for name in names}
    return {
        name: path
        for name, path in paths.items()
        if os.path.isfile(path) and os.access(path, os.X_OK)
    }


class Shims:
    """The shims of one build: those for PATH, and one for each compiler that is named by path."""

    def __init__(self, installed: Installed, environ: Mapping[str, str]) -> None:
        self._installed = installed
        folders = environ.get("PATH", os.defpath).split(os.pathsep)
        self._path = [folder for folder in folders if SHIMS not in folder]
        self._programs: dict[str, str] = {}
        for folder in reversed(dict.fromkeys(self._path)):
            self._programs |= _programs_in(os.path.abspath(folder), PROGRAM_NAME)
        self._folder = installed.shims(self._programs)

    @property
    def path(self) -> str:
        return os.pathsep.join([str(self._folder), *self._path])

    def is_compiler(self, program: str) -> bool:
        return re.fullmatch(PROGRAM_NAME, os.path.basename(program)) is not None

    def default(self, variable: str) -> str | None:
        names = (name for name in VARIABLES[variable] if name in self._programs)
        return next((str(self._folder / name) for name in names), None)

    def for_program(self, program: str) -> str:
        """The path of the program's shim; the program itself if it is one, or does not exist."""
        name, path = os.path.basename(program), os.path.abspath(program)
        if name in self._programs and program in (name, self._programs[name]):
            return str(self._folder / name)
        if name == program or SHIMS in program or not os.path.isfile(path):
            return program
        folder = self._installed.shims({name: path})
        for companion, target in _programs_in(os.path.dirname(path), _COMPANION).items():
            with suppress(FileExistsError):
                (folder / companion).symlink_to(target)
        return str(folder / name)

    def for_command(self, value: str) -> str:
        """A value such as `ccache /usr/bin/gcc -m64`, with a shim as its first word."""
        if os.path.isfile(value):
            return self.for_program(value)
        first = re.match(r"""\s*((?:"[^"]*"|'[^']*'|\\.|[^\s"'\\])+)""", value)
        if first is None:
            return value
        [program] = shlex.split(first[1])
        shim = self.for_program(program)
        return value if shim == program else shim + value[first.end() :]

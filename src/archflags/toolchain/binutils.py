"""The jobs that archflags leaves to GNU binutils."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from archflags.toolchain.programs import Command, run

# Two files' static variables may share a name, and so a section's name.
_APART = [f"--unique=.{kind}.*" for kind in ("text", "data", "bss", "rodata", "tdata", "tbss")]


def _output(command: Command, purpose: str) -> str:
    untranslated = {**os.environ, "LC_ALL": "C"}
    return run(command, purpose=purpose, hint="Install GNU binutils.", env=untranslated).stdout


def link_partially(objects: Sequence[Path], output: Path, *, dissolve_groups: bool = False) -> None:
    options = ["--force-group-allocation"] * dissolve_groups
    _output(["ld.bfd", "-r", *_APART, *options, "-o", output, *objects], "join the objects")


def debug_info(path: Path) -> str:
    return _output(["readelf", "--debug-dump=info", path], "read the debug information")


def demangled(symbols: Iterable[str]) -> list[str]:
    """C++ and Rust symbols as the programmer wrote them; unchanged where c++filt is missing."""
    names = list(symbols)
    if not any(name.startswith(("_Z", "_R")) for name in names) or not shutil.which("c++filt"):
        return names
    readable = run(["c++filt"], input="".join(f"{name}\n" for name in names)).stdout.splitlines()
    return readable if len(readable) == len(names) else names

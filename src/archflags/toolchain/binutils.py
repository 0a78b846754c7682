"""The jobs that archflags leaves to GNU binutils."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from archflags.toolchain.programs import Command, run

# Two files' static variables may share a name, and so a section's name.
_APART = [f"--unique=.{kind}.*" for kind in ("text", "data", "bss", "rodata", "tdata", "tbss")]


def link_partially(
    objects: Sequence[Path],
    output: Path,
    *,
    dissolve_groups: bool = False,
    strip_debug: bool = False,
) -> None:
    options = ["--force-group-allocation"] * dissolve_groups + ["--strip-debug"] * strip_debug
    command: Command = ["ld.bfd", "-r", *_APART, *options, "-o", output, *objects]
    untranslated = {**os.environ, "LC_ALL": "C"}
    run(command, purpose="join the objects", hint="Install GNU binutils.", env=untranslated)


def demangled(symbols: Iterable[str]) -> list[str]:
    """C++ and Rust symbols as the programmer wrote them; unchanged where c++filt is missing."""
    names = list(symbols)
    if not any(name.startswith(("_Z", "_R")) for name in names) or not shutil.which("c++filt"):
        return names
    readable = run(["c++filt"], input="".join(f"{name}\n" for name in names)).stdout.splitlines()
    return readable if len(readable) == len(names) else names

"""Running GNU binutils."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from archflags.errors import ArchflagsError

# Two files' static variables may share a name, and so a section's name.
_APART = [f"--unique=.{kind}.*" for kind in ("text", "data", "bss", "rodata", "tdata", "tbss")]


def run_tool(name: str, *arguments: str | Path) -> str:
    try:
        done = subprocess.run(
            [name, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise ArchflagsError(f"cannot find {name}", "Install GNU binutils.") from None
    if done.returncode:
        raise ArchflagsError(f"{name} failed:\n{done.stderr.strip()}")
    return done.stdout


def link_partially(objects: Sequence[Path], output: Path, *, dissolve_groups: bool = False) -> None:
    options = ["--force-group-allocation"] * dissolve_groups
    run_tool("ld.bfd", "-r", *_APART, *options, "-o", output, *objects)

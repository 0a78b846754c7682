"""What the build of one tier leaves behind."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from archflags.isa.levels import Target
from archflags.wheel.archive import Files


class Build(NamedTuple):
    target: Target
    wheel_name: str
    files: Files
    #: Where it ran. Files that differ only by this path count as the same.
    folder: Path
    #: Some compiler ran through the tier's shims.
    held: bool = True

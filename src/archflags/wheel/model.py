"""What the build of one tier leaves behind."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from archflags.isa.levels import Target
from archflags.wheel.archive import Files

FOLDER_MARK = b"<build>"


class Build(NamedTuple):
    target: Target
    wheel_name: str
    files: Files
    #: Its own folders: that of its sources, and that of its compilers' shims.
    folders: tuple[Path, ...]
    #: Some compiler ran through the tier's shims.
    held: bool = True

    def without_paths(self, data: bytes) -> bytes:
        """Files that differ only by where they were built count as the same."""
        for folder in self.folders:
            data = data.replace(os.fsencode(folder), FOLDER_MARK)
        return data

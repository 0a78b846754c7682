"""The files that a path or pattern in a fleet file stands for."""

from __future__ import annotations

import glob
import os
from pathlib import Path

from archflags.errors import ArchflagsError


class NoMatchError(ArchflagsError):
    """A `capture` or `inventory` pattern matches no file."""


def _check_folders(folder: Path, pattern: str) -> None:
    """glob passes over a folder that it cannot read, and the hosts in it would vanish."""
    parts = Path(pattern).parts
    for end in range(1, len(parts) + 1):
        part = parts[end - 1]
        if end == len(parts) and part != "**":
            break
        is_listed = part == "**" or glob.has_magic(parts[end])
        names = glob.glob(os.path.join(*parts[:end]), root_dir=folder, recursive=True)
        if not names and part != "**":
            break
        for name in names:
            path = folder / name
            if os.path.isdir(path):
                reachable = os.access(path, os.X_OK | (os.R_OK if is_listed else 0))
            else:
                reachable = os.path.exists(path)
            if not reachable:
                raise ArchflagsError(
                    f"cannot look into {name}, so {pattern!r} may miss hosts",
                    "Make the folder readable, or narrow the pattern.",
                )


class Patterns:
    """Finds the files of each pattern once, and remembers them for builds to watch."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        #: By absolute pattern.
        self.matches: dict[str, list[Path]] = {}

    def files(self, text: str) -> list[Path]:
        written = os.path.expanduser(text)
        literal = self._folder / written
        if is_literal := os.path.exists(literal):
            written = glob.escape(written)
        pattern = os.path.join(glob.escape(str(self._folder.absolute())), written)
        if pattern not in self.matches:
            paths = [literal]
            if not is_literal:
                _check_folders(self._folder, written)
                names = glob.glob(written, root_dir=self._folder, recursive=True)
                paths = [self._folder / name for name in sorted(names)]
            self.matches[pattern] = [path for path in paths if not os.path.isdir(path)]
        if not self.matches[pattern]:
            way_out = "Paths are relative to the fleet file."
            if os.path.isdir(literal):
                way_out = f"It is a folder: write {text.rstrip('/')}/*."
            raise NoMatchError(f"no file matches {text!r}", way_out)
        return self.matches[pattern]

    def files_or_tree(self, text: str) -> list[Path]:
        """As `files`, but a folder stands for every file below it."""
        if os.path.isdir(self._folder / os.path.expanduser(text)):
            text = os.path.join(glob.escape(text), "**", "*")
        return self.files(text)

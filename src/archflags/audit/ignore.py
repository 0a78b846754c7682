"""`audit.ignore`: the files whose findings are reported and don't fail a command."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from archflags.fleet.model import Fleet


class Spelling(NamedTuple):
    """The paths by which patterns know a file."""

    #: From the fleet file's folder, so that `build/*` does not match all of a project in /build.
    relative: str
    #: On disk, or within an image.
    absolute: tuple[str, ...]

    @classmethod
    def on_disk(cls, fleet: Fleet, path: str | Path) -> Spelling:
        relative = os.path.relpath(path, fleet.path.parent)
        return cls(relative, (os.path.abspath(path), os.path.realpath(path)))

    def member(self, name: str) -> Spelling:
        name = name.lstrip("/")
        outer = (f"{path}/{name}" for path in self.absolute)
        return Spelling(f"{self.relative}/{name}", (*outer, f"/{name}"))

    def matches(self, pattern: str) -> bool:
        """Whether the pattern names the end of the path, or a folder or archive on the way."""
        pattern = pattern.removeprefix("./").rstrip("/")
        paths = self.absolute if pattern.startswith(("/", "*")) else [f"/{self.relative}"]
        whole = pattern if pattern.startswith(("/", "*")) else f"*/{pattern}"
        return any(fnmatchcase(path, whole) or fnmatchcase(path, f"{whole}/*") for path in paths)


class Ignored:
    """Matches files, and keeps track of the patterns that have matched none."""

    def __init__(self, fleet: Fleet) -> None:
        self._patterns, self.idle = fleet.ignore, dict.fromkeys(fleet.ignore)

    def covers(self, spelling: Spelling) -> bool:
        matching = list(filter(spelling.matches, self._patterns))
        for pattern in matching:
            self.idle.pop(pattern, None)
        return bool(matching)


def is_ignored(fleet: Fleet, path: str | Path) -> bool:
    """Whether a file on disk is under `audit.ignore`."""
    return Ignored(fleet).covers(Spelling.on_disk(fleet, path))

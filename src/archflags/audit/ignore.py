"""`audit.ignore`: the files whose findings are reported and don't fail a command."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from pathlib import Path

from archflags.fleet.model import Fleet


def matches(pattern: str, path: str) -> bool:
    """Whether the pattern names the end of an absolute path, or a folder on the way to it."""
    pattern = pattern.removeprefix("./").rstrip("/")
    whole = pattern if pattern.startswith("/") else f"*/{pattern.removeprefix('*/')}"
    return fnmatchcase(path, whole) or fnmatchcase(path, f"{whole}/*")


def spellings(fleet: Fleet, path: str | Path) -> set[str]:
    """The paths by which a pattern may know a file on disk, `../vendor/*` included."""
    absolute = os.path.abspath(path)
    from_fleet = os.path.relpath(absolute, fleet.path.parent)
    return {absolute, os.path.realpath(path), f"/{from_fleet}" if ".." in from_fleet else absolute}


def is_ignored(fleet: Fleet, path: str | Path) -> bool:
    """Whether a file on disk is under `audit.ignore`."""
    return any(matches(one, name) for one in fleet.ignore for name in spellings(fleet, path))

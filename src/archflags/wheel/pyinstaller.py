"""Hooks that make PyInstaller bundle a wheel's tiers, which no import or DT_NEEDED leads to.

https://pyinstaller.org/en/stable/hooks.html#providing-pyinstaller-hooks-with-your-package
"""

from __future__ import annotations

import configparser
import io
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from archflags.binary.search import SITE, wheel_location
from archflags.errors import ArchflagsError
from archflags.templating import render
from archflags.tiers.builder import Files
from archflags.tiers.placement import Placement
from archflags.wheel.archive import dist_info

_GROUP = "pyinstaller40"


def _installed(members: Iterable[str]) -> list[str]:
    """Their paths from site-packages, for those that land there."""
    paths = (posixpath.relpath(wheel_location(member), SITE) for member in members)
    return sorted({path for path in paths if not path.startswith("../")})


class _EntryPoints(configparser.ConfigParser):
    """https://packaging.python.org/en/latest/specifications/entry-points/#file-format"""

    def __init__(self, path: Path | None) -> None:
        super().__init__(delimiters="=", interpolation=None, strict=False, default_section="")
        try:
            self.read_string(path.read_text("utf-8") if path else "")
        except (configparser.Error, UnicodeError) as error:
            raise ArchflagsError(f"the backend's entry_points.txt is malformed: {error}") from None

    def optionxform(self, optionstr: str) -> str:
        return optionstr

    def text(self) -> str:
        self.write(stream := io.StringIO())
        return stream.getvalue()


def hook_files(placement: Placement, files: Files) -> dict[str, str]:
    """The members to add or replace, with their text."""
    metadata = dist_info(files)
    package = "_archflags_" + re.sub(r"\W", "_", metadata.partition("-")[0].lower())
    builds = _installed(placement.stored(n, t) for n in placement.selected for t in placement.tiers)
    code = _installed(
        name for name in files if name.endswith(".py") or name in placement.extensions
    )
    tops = {re.split(r"[./]", path)[0] for path in code}
    listing = f"{metadata}/entry_points.txt"
    entry_points = _EntryPoints(files.get(listing))
    # A wheel can have only one entry of this name, so ours hands on what the project's gives.
    own = entry_points.get(_GROUP, "hook-dirs", fallback=None)
    entry_points.read_dict({_GROUP: {"hook-dirs": f"{package}:hook_folders"}})
    # PyInstaller runs one ordinary hook for a module, and the project's own must stay in force.
    triggers = {
        f"{package}/pre_safe_import_module/hook-{top}.py": render(
            "wheel/trigger.py.j2", package=package
        )
        for top in filter(str.isidentifier, tops)
    }
    return triggers | {
        f"{package}/__init__.py": render("wheel/hooks.py.j2", own=own and ascii(own)),
        f"{package}/hook-{package}.py": render("wheel/hook.py.j2", builds=ascii(builds)),
        listing: entry_points.text(),
    }

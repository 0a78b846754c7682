"""Hooks that make PyInstaller bundle a wheel's tiers, which no import or DT_NEEDED leads to.

https://pyinstaller.org/en/stable/hooks.html#providing-pyinstaller-hooks-with-your-package
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from archflags.binary.search import SITE, wheel_location
from archflags.templating import render
from archflags.tiers.builder import Files
from archflags.tiers.placement import Placement
from archflags.wheel.archive import dist_info

_GROUP = "pyinstaller40"


def _installed(members: Iterable[str]) -> list[str]:
    """Their paths from site-packages, for those that land there."""
    paths = (posixpath.relpath(wheel_location(member), SITE) for member in members)
    return sorted({path for path in paths if not path.startswith("../")})


def _with_entry_point(text: str, entry: str) -> str:
    text, count = re.subn(
        rf"(?m)^\[{_GROUP}\]\s*$", lambda _: f"[{_GROUP}]\n{entry}", text, count=1
    )
    return text if count else f"{text}\n[{_GROUP}]\n{entry}\n".lstrip()


def hook_files(placement: Placement, files: Files) -> dict[str, str]:
    """The members to add or replace, with their text."""
    metadata = dist_info(files)
    package = "_archflags_" + re.sub(r"\W", "_", metadata.partition("-")[0].lower())
    builds = _installed(placement.stored(n, t) for n in placement.selected for t in placement.tiers)
    code = _installed(
        name for name in files if name.endswith(".py") or name in placement.extensions
    )
    tops = {re.split(r"[./]", path)[0] for path in code}
    entry_points = f"{metadata}/entry_points.txt"
    old = files[entry_points].read_text("utf-8") if entry_points in files else ""
    # PyInstaller runs one ordinary hook for a module, and the project's own must stay in force.
    triggers = {
        f"{package}/pre_safe_import_module/hook-{top}.py": render(
            "wheel/trigger.py.j2", package=package
        )
        for top in filter(str.isidentifier, tops)
    }
    return triggers | {
        f"{package}/__init__.py": render("wheel/hooks.py.j2"),
        f"{package}/hook-{package}.py": render("wheel/hook.py.j2", builds=ascii(builds)),
        entry_points: _with_entry_point(old, f"hook-dirs = {package}:hook_folders"),
    }

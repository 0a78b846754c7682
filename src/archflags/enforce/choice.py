"""ARCHFLAGS_FLEET, by which whoever builds a project chooses another fleet than its author's."""

from __future__ import annotations

import os
from pathlib import Path

from archflags.cache import cache_folder, digest
from archflags.errors import ArchflagsError
from archflags.files import write_text


def chosen_fleet(own: Path) -> Path | None:
    """The fleet file that a build obeys in place of the project's own; None for `off`."""
    choice = os.environ.get("ARCHFLAGS_FLEET", "").strip()
    if choice.lower() == "off":
        return None
    if choice.lower() == "this-machine":
        return this_machines_fleet(own)
    if choice and not os.path.isfile(choice):
        raise ArchflagsError(
            f"ARCHFLAGS_FLEET names {choice}, and there is no such file",
            "Give a fleet file by its full path, since builds run in other folders; or "
            "this-machine, or off.",
        )
    return Path(choice or own)


def this_machines_fleet(own: Path) -> Path:
    """A fleet file for this machine alone, with the project's settings."""
    from archflags.fleet.load import load_fleet
    from archflags.fleet.machine import on_this_machine
    from archflags.fleet.model import Fleet
    from archflags.plan.anonymous import anonymous_fleet_text
    from archflags.plan.resolve import make_plan

    fleet = load_fleet(own) if own.is_file() else Fleet(own, ())
    text = anonymous_fleet_text(make_plan(on_this_machine(fleet)))
    path = cache_folder() / "machines" / digest(text) / "this-machine.yaml"
    write_text(path, text)
    return path

"""Writing a fleet's launcher, and the shims that run compilers through it."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from archflags.build.cache import digest, fleet_home, prune_homes
from archflags.emit import tripwire
from archflags.emit.launcher import generate_launcher, launcher_id
from archflags.emit.render import TEMPLATES, fill
from archflags.files import write_text
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.plan.tier_flags import UNFUSING_HEADER

#: How the name of every folder of shims starts. The launcher knows it too.
SHIMS = "archflags-shims-"


class Installed(NamedTuple):
    launcher: Path
    id: str

    def shims(self, programs: Mapping[str, str]) -> Path:
        """A folder with a shim for each of these programs, by name."""
        folder = self.launcher.with_name(SHIMS + digest(sorted(programs.items())))
        for name, program in programs.items():
            quoted = {"launcher": shlex.quote(str(self.launcher)), "program": shlex.quote(program)}
            write_text(folder / name, fill("shims/shim.sh", id=self.id, **quoted), executable=True)
        return folder

    def tripwire(self) -> Path:
        folder = self.launcher.with_name(tripwire.FOLDER)
        write_text(folder / tripwire.HEADER, tripwire.header())
        for name in tripwire.STAND_INS:
            write_text(folder / name, tripwire.stand_in(), executable=True)
        return folder

    def copy_of(self, name: str) -> Path:
        """A file of templates/shims/, in a place that outlives this install of archflags."""
        write_text(self.launcher.with_name(name), fill(f"shims/{name}", id=self.id))
        return self.launcher.with_name(name)


def _watch(plan: Plan, home: Path) -> None:
    fleet = plan.fleet
    inputs = [fleet.path, *fleet.captures, *{capture.parent for capture in fleet.captures}]
    watched = sorted(map(os.path.abspath, inputs))
    refresh = [
        sys.executable,
        "-m",
        "archflags.build.bridge",
        "refresh",
        os.path.abspath(fleet.path),
    ]
    script = fill("shims/watch.sh", watched=shlex.join(watched), refresh=shlex.join(refresh))
    write_text(home / "watch.sh", script)
    (home / "checked").touch()


def _renew_shims(launcher: Path, new_id: str) -> None:
    """A ccache that runs before a shim takes it for the compiler, so it must change too."""
    old_id = launcher_id(launcher.read_text("utf-8")) if launcher.exists() else new_id
    if old_id != new_id:
        for shim in launcher.parent.glob(f"{SHIMS}*/[!.]*"):
            if not shim.is_symlink():
                write_text(shim, shim.read_text("utf-8").replace(old_id, new_id), executable=True)


def install(plan: Plan, tier: Target | None = None) -> Installed:
    home, text = fleet_home(plan, tier), generate_launcher(plan, tier)
    name = "archflags-tier-launcher" if tier else "archflags-launcher"
    installed = Installed(home / name, launcher_id(text))
    if not (home / "fleet-folder").exists():
        prune_homes()
    write_text(home / "fleet-folder", f"{os.path.realpath(plan.fleet.path.parent)}\n")
    _renew_shims(installed.launcher, installed.id)
    write_text(installed.launcher, text, executable=True)
    if tier is None:
        installed.copy_of("fleet.h")
        _watch(plan, home)
    elif "fma" in tier.features:
        write_text(home / "unfuse.h", (TEMPLATES / UNFUSING_HEADER).read_text("utf-8"))
    return installed

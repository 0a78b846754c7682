"""Writing a fleet's launcher, and the shims that run compilers through it."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from archflags.cache import cache_folder, digest
from archflags.files import write_text
from archflags.isa.levels import Target
from archflags.launcher.generator import generate_launcher, launcher_id
from archflags.launcher.tier import tier_files
from archflags.plan.model import Plan
from archflags.templating import fill

# The sh templates know these four names too.
LAUNCHER, TIER_LAUNCHER = "archflags-launcher", "archflags-tier-launcher"
#: How the name of every folder of shims starts.
SHIMS = "archflags-shims-"
#: The folder whose files fail a compile for -march=native that no launcher saw.
TRIPWIRE, TRIPWIRE_HEADER = "archflags-tripwire", "archflags-native.h"

_TRIPWIRE_MESSAGE = (
    "-march=native reached a compiler that was called directly, where archflags cannot replace it."
    " Run the build under `archflags exec FLEET -- COMMAND`, and call the compiler by name or as"
    " $(CC), not by a fixed path."
)
_WEEK = 7 * 24 * 3600


def support_files() -> dict[tuple[str, ...], str]:
    """The text of each file that lies beside a launcher, under all of its names."""
    stand_ins = tuple(f"{TRIPWIRE}/{program}" for program in ("cc1", "cc1plus", "f951", "collect2"))
    return {
        stand_ins: fill("shims/tripwire.sh", message=_TRIPWIRE_MESSAGE),
        (f"{TRIPWIRE}/{TRIPWIRE_HEADER}",): fill("shims/tripwire.h", message=_TRIPWIRE_MESSAGE),
        ("setup.cfg",): fill("shims/setup.cfg"),
        ("scons/site_init.py",): fill("shims/site_init.py"),
        ("links/.keep",): "",
        ("config.site",): fill("shims/config.site"),
    }


def fleet_home(plan: Plan, tier: Target | None = None) -> Path:
    """The folder of a fleet file's launcher. It stays the same when the file's text changes."""
    return cache_folder() / digest(os.path.abspath(plan.fleet.path), tier and tier.name)


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _WEEK


def _prune(home: Path) -> None:
    """Once a week, remove old records of links, and old launchers whose fleet is gone.

    pip unpacks each sdist to a new folder.
    """
    stamp = home / "links" / ".keep"
    if stamp.exists() and not _is_old(stamp):
        return
    for record in stamp.parent.glob("*"):
        with suppress(OSError):
            if _is_old(record):
                record.unlink()
    for record in cache_folder().glob("*/fleet-folder"):
        with suppress(OSError):
            if _is_old(record.parent) and not os.path.exists(record.read_bytes()[:-1]):
                import shutil

                shutil.rmtree(record.parent)


class Installed(NamedTuple):
    launcher: Path
    id: str

    @property
    def frozen(self) -> Path:
        """A copy that stays as it is, when another build changes the fleet file under this one."""
        return self.launcher.parent / f"rules-{self.id}" / LAUNCHER

    def shims(self, programs: Mapping[str, str]) -> Path:
        """A folder with a shim for each of these programs, by name."""
        folder = self.launcher.with_name(SHIMS + digest(sorted(programs.items())))
        for name, program in programs.items():
            quoted = {"launcher": shlex.quote(str(self.launcher)), "program": shlex.quote(program)}
            write_text(folder / name, fill("shims/shim.sh", id=self.id, **quoted), executable=True)
        return folder


def _watch(plan: Plan, home: Path) -> None:
    fleet = plan.fleet
    inputs = [fleet.path, *fleet.captures, *{capture.parent for capture in fleet.captures}]
    watched = sorted(map(os.path.abspath, inputs))
    refresh = [sys.executable, "-m", "archflags.build", "refresh", os.path.abspath(fleet.path)]
    script = fill("shims/watch.sh", watched=shlex.join(watched), refresh=shlex.join(refresh))
    write_text(home / "watch.sh", script)
    # A file that is moved in may be older than the one before, so each date is kept.
    for number, path in enumerate(watched, 1):
        write_text(home / "dates" / str(number), "")
        with suppress(OSError):
            os.utime(home / "dates" / str(number), ns=(0, os.stat(path).st_mtime_ns))


def _renew_shims(launcher: Path, new_id: str) -> None:
    """A ccache that runs before a shim takes it for the compiler, so it must change too."""
    old_id = (
        launcher_id(launcher.read_text("utf-8", "surrogateescape")) if launcher.exists() else new_id
    )
    if old_id != new_id:
        for shim in launcher.parent.glob(f"{SHIMS}*/[!.]*"):
            if not shim.is_symlink():
                write_text(
                    shim,
                    shim.read_text("utf-8", "surrogateescape").replace(old_id, new_id),
                    executable=True,
                )


def install(plan: Plan, tier: Target | None = None) -> Installed:
    home, text = fleet_home(plan, tier), generate_launcher(plan, tier)
    installed = Installed(home / (TIER_LAUNCHER if tier else LAUNCHER), launcher_id(text))
    _prune(home)
    fleet_folder = f"{os.path.realpath(plan.fleet.path.parent)}\n"
    write_text(home / "fleet-folder", fleet_folder)
    _renew_shims(installed.launcher, installed.id)
    write_text(installed.launcher, text, executable=True)
    for names, content in support_files().items():
        for name in names:
            write_text(home / name, content, executable=content.startswith("#!"))
    if tier is None:
        write_text(home / "fleet.h", fill("shims/fleet.h", id=installed.id))
        _watch(plan, home)
        write_text(installed.frozen, text, executable=True)
        write_text(installed.frozen.with_name("fleet-folder"), fleet_folder)
    else:
        for name, content in tier_files(tier, plan.baseline).items():
            write_text(home / name, content)
    return installed

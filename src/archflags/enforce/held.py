"""One build under the launcher, from its environment to the check of what it made."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from archflags.cache import digest
from archflags.enforce.outputs import (
    OBJECT,
    WHEEL,
    Compiled,
    build_roots,
    compiled_file,
    compiled_files,
)
from archflags.enforce.problems import Checked
from archflags.files import write_text
from archflags.isa.levels import Target
from archflags.launcher.environment import Setting, build_environment
from archflags.launcher.events import Event, recording
from archflags.launcher.generator import object_mark
from archflags.launcher.install import fleet_home
from archflags.plan.model import Plan
from archflags.process import import_numpy
from archflags.templating import fill

_RUNS_NINJA = re.compile(r"\bninja\b|--build\b|\bmeson (compile|install|test)")


def check_outputs(
    plan: Plan,
    files: Sequence[Compiled],
    roots: Sequence[str],
    since: int = 0,
    events: Iterable[Event] = (),
    tier: Target | None = None,
    home: Path | None = None,
) -> Checked:
    """Judge the programs and libraries among these files.

    `roots` hold the build's sources and objects, `since` is the time at which it started, and
    `home` is its launcher's folder.
    """
    if all(file.kind == OBJECT for file in files):
        return Checked.empty()
    import_numpy()
    from archflags.enforce.check import check_files
    from archflags.enforce.origins import Origins

    mark = object_mark((tier or plan.baseline).features | plan.common)
    records = (home or fleet_home(plan, tier)) / "links"
    origins = Origins(mark, plan.fleet.keep, roots, since, events, records)
    return check_files(plan, files, origins, tier)


class HeldBuild(ExitStack):
    """Run the build with `variables` set, inside `with`, and then call `check`."""

    def __init__(self, plan: Plan, command: Sequence[str], environ: Mapping[str, str]) -> None:
        super().__init__()
        self._plan, self._command, self._environ = plan, command, environ
        self.variables = build_environment(plan, environ=environ, command=command)
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="archflags-")))
        self._log = self._scratch / "events"
        self._recording = ExitStack()
        self.events = self._recording.enter_context(recording(self._log))
        self.callback(self._stop_recording)
        self.since = self._log.stat().st_ctime_ns
        self.variables["ARCHFLAGS_LOG"] = str(self._log)

        rules = self.variables.get("ARCHFLAGS_LAUNCHERS", "")
        self._ledger = fleet_home(plan) / "ledgers" / digest(os.getcwd())
        self._rules = digest(rules)
        self._made: dict[str, Compiled] = {}
        self._passed, self._failed = self._read_ledger()
        self._before = {file.path: file for file in compiled_files(build_roots(command, environ))}
        #: The compiled files here that no build under these rules made and checked.
        self.stale = [
            path for path, file in self._before.items() if self._passed.get(path) != file.version
        ]
        if self.stale and rules:
            self._have_make_rebuild()

    @property
    def is_up_to_date(self) -> bool:
        """Whether an earlier build here passed under these rules, and left all that is here."""
        return bool(self._passed) and not self.stale

    def made_wheels(self) -> list[str]:
        return [file.path for file in self._made.values() if file.kind == WHEEL]

    def _stop_recording(self) -> None:
        self._recording.close()
        # A build that runs this one lists these events in its own summary.
        outer, self._environ = self._environ.get("ARCHFLAGS_LOG", ""), {}
        if os.path.isfile(outer) and outer != str(self._log):
            with open(outer, "ab") as stream, self._log.open("rb") as own:
                shutil.copyfileobj(own, stream)

    def _read_ledger(self) -> tuple[dict[str, list[int]], dict[str, list[str]]]:
        """The files that passed under these rules, and those that each command failed for."""
        with suppress(OSError, ValueError, KeyError):
            ledger = json.loads(self._ledger.read_bytes())
            return ledger["passed"] if ledger["rules"] == self._rules else {}, ledger["failed"]
        return {}, {}

    def _have_make_rebuild(self) -> None:
        folders = {os.path.dirname(path) for path in self.stale}
        # CMake takes an ExternalProject for done as long as its stamp is there.
        steps = [
            str(stamp)
            for folder in {re.sub(r"-build(/.*)?$", "-stamp", folder) for folder in folders}
            if folder.endswith("-stamp")
            for stamp in Path(folder).glob("*-build")
        ]
        names = [_for_make(path) for path in (*self.stale, *steps)]
        makefile = self._scratch / "stale.mk"
        write_text(makefile, fill("shims/stale.mk", files=" \\\n  ".join(filter(None, names))))
        if " " not in str(makefile):
            self.variables |= Setting("MAKEFILES", str(makefile), " ").applied("", self._environ)

    def _left_by_ninja(self, roots: Sequence[str]) -> list[str]:
        """Ninja finds nothing to do in a folder that was configured and built without archflags."""
        if not _RUNS_NINJA.search(" ".join(self._command)):
            return []
        rules = [Path(root, "build.ninja") for root in roots]
        plain = [f"{path.parent}/" for path in rules if path.is_file() and not _names_us(path)]
        return [path for path in self.stale if path.startswith(tuple(plain))]

    def _lost_a_name(self, file: Compiled) -> bool:
        """Cargo keeps an earlier build under a second name, whose date changes with the first."""
        old = self._before.get(file.path)
        is_same = old and (old.version, old.status.st_ino) == (file.version, file.status.st_ino)
        return bool(old and is_same and file.status.st_nlink < old.status.st_nlink)

    def check(self, named: Sequence[str] = (), *, alone: bool = False) -> Checked:
        """Judge all that the build made or changed and the named files, or these `alone`."""
        roots = build_roots(self._command, self._environ)
        self._stop_recording()
        command = digest(self._command)
        others = [*self._failed.get(command, []), *self._left_by_ninja(roots)]
        others += [*_linked_elsewhere(self.events), *named]
        touched = compiled_files(roots, self.since)
        self._made = made = {file.path: file for file in touched if not self._lost_a_name(file)}
        made |= {file.path: file for path in others if (file := compiled_file(path))}
        files = [file for path, file in made.items() if path in named or not alone]
        roots.append(os.path.realpath(self._plan.fleet.path.parent))
        checked = check_outputs(self._plan, files, roots, self.since, self.events)

        self._failed[command] = sorted({problem.path for problem in checked.problems})
        if not checked.problems:
            self._passed |= {path: file.version for path, file in made.items()}
        passed = {path: own for path, own in self._passed.items() if os.path.exists(path)}
        failed = {key: paths for key, paths in self._failed.items() if paths}
        write_text(
            self._ledger, json.dumps({"rules": self._rules, "passed": passed, "failed": failed})
        )
        return checked


def _names_us(build_ninja: Path) -> bool:
    files = (build_ninja, build_ninja.parent / "CMakeFiles" / "rules.ninja")
    texts = (path.read_bytes() for path in files if path.is_file())
    return any(re.search(rb"archflags-(launcher|shims-)|archflags/meson-", text) for text in texts)


def _for_make(path: str) -> str | None:
    """A path as a word of Make, with `?` for each space: Make's functions split at spaces."""
    return None if re.search(r"[\n\t:;#$%=\\()|]", path) else path.replace(" ", "?")


def _linked_elsewhere(events: Iterable[Event]) -> list[str]:
    """The outputs that a launcher or the tripwire saw, which may lie in any folder."""
    paths = []
    for action, subject, source in events:
        with suppress(OSError, ValueError):
            if action == "link":
                subject, source = os.fsdecode(Path(subject).read_bytes()).splitlines()[:2]
            if action in ("link", "unheld"):
                paths.append(os.path.realpath(os.path.join(subject, source)))
    return paths

"""Built copies of the project, each for one tier and one set of choices."""

from __future__ import annotations

import math
import os
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from archflags.binary.file import ET_DYN, ET_EXEC, SHF_ALLOC, SHT_NOBITS, open_elf
from archflags.catalog.compilers import Compiler
from archflags.errors import ArchflagsError
from archflags.files import write_text
from archflags.isa.levels import Target
from archflags.launcher.events import Event, recording
from archflags.launcher.tuned import TRIAL_TUNING
from archflags.plan.model import Plan
from archflags.plan.tuning import Tuning, tuning_text
from archflags.templating import fill
from archflags.tiers.commands import Processes
from archflags.tiers.environment import (
    install_variables,
    tier_command,
    tier_environment,
    with_fleet_in,
)
from archflags.tiers.failures import BuildError, failed_build
from archflags.tiers.folders import files_below, remove_tree
from archflags.tiers.source import Source
from archflags.tune.attribution import Attribution
from archflags.tune.budget import Budget

#: What tier.sh makes of a trial: the tier, the tier with -ffp-contract=fast, or -march=native.
Kind = Literal["tier", "fused", "native"]


class Copy(NamedTuple):
    tier: Target
    #: Holds all that belongs to this copy.
    folder: Path
    #: The same before the build.
    originals: Path
    project: Path
    #: What the benchmark's environment gains.
    variables: dict[str, str]
    #: The compiler that was given the most sources.
    compiler: Compiler | None
    attribution: Attribution

    def discard(self) -> None:
        remove_tree(self.folder)

    def binary_bytes(self) -> int:
        """The code and data of the programs and libraries that were built, each counted once."""
        sizes: dict[str, int] = {}
        for path in files_below(self.folder):
            is_new = not (self.originals / path.relative_to(self.folder)).exists()
            if is_new and "CMakeFiles" not in path.parts:
                sizes[path.name] = _loaded_bytes(path)
        return sum(sizes.values())


def _loaded_bytes(path: Path) -> int:
    try:
        elf = open_elf(path)
        sections = elf.sections if elf.type in (ET_EXEC, ET_DYN) else []
    except (OSError, ArchflagsError):
        return 0
    return sum(each.size for each in sections if each.flags & SHF_ALLOC and each.type != SHT_NOBITS)


def _commonest_compiler(compiles: list[Event]) -> Compiler | None:
    for subject, _ in Counter(event.subject for event in compiles).most_common(1):
        family, number = subject.split()
        return Compiler(family, (int(number) // 10000, int(number) // 100 % 100))
    return None


def _source_names(compiles: list[Event], source: Source, fleet_folder: Path) -> dict[str, str]:
    """A source is named from the fleet file's folder or, outside that, from the project's top."""
    tops = fleet_folder, source.copy
    names = {}
    for event in compiles:
        path = Path(os.path.realpath(Path(event.source).parent), Path(event.source).name)
        top = next((top for top in tops if path.is_relative_to(top)), None)
        if top and (name := str(path.relative_to(top))).isprintable():
            names[os.path.realpath(path)] = name
    return names


class Copies:
    def __init__(
        self, plan: Plan, source: Source, command: Sequence[str], workspace: Path, budget: Budget
    ) -> None:
        self._plan, self.source, self._command = plan, source, command
        self._workspace, self._budget = workspace, budget
        self._launchers: list[Path] = []
        self._unstripped = workspace / "unstripped"
        write_text(self._unstripped / "strip", fill("shims/unstripped.sh"), executable=True)

    def _run(
        self,
        what: str,
        command: Sequence[str],
        project: Path,
        environ: dict[str, str],
        limit: float,
    ) -> None:
        processes, log = Processes(), Path(environ["ARCHFLAGS_LOG"]).with_name("build.log")
        work = partial(processes.run, command, str(project), environ, log)
        try:
            self._budget.run(what, limit, work, processes)
        except subprocess.CalledProcessError as error:
            raise failed_build(what, log, error) from None
        except TimeoutError:
            raise BuildError(what, "error: it was stopped for time") from None

    def build(
        self,
        tier: Target,
        tuning: Tuning | None = None,
        kind: Kind = "tier",
        limit: float = math.inf,
    ) -> Copy:
        started, budget = time.monotonic(), self._budget
        budget.builds += 1
        # Names of one length keep each copy's stack and data at the same alignment.
        folder = self._workspace / f"trial-{budget.builds:04}"
        source = self.source.copied_to(folder)
        project, choices = source.copy / source.project, folder / "tuning.yaml"
        choices.write_text(tuning_text([tuning] if tuning else []), "utf-8")
        plan = self._plan._replace(fleet=self._plan.fleet._replace(tuning=choices))
        environ = tier_environment(plan, tier, source, os.environ, len(os.sched_getaffinity(0)))
        # A project that dispatches by itself would pick the best tier, whichever is on trial.
        variables = {"DESTDIR": str(folder / "installed"), "ARCHFLAGS_TIER": tier.name}
        environ |= install_variables(folder / "installed", environ)
        environ |= {**variables, "ARCHFLAGS_TRIAL": kind, TRIAL_TUNING: str(choices)}
        # The profile needs this copy's real paths in the debug information.
        environ |= {"ARCHFLAGS_PATH_MAP": "", "CCACHE_DISABLE": "1", "SCCACHE_RECACHE": "1"}
        environ["PATH"] = os.pathsep.join([str(self._unstripped), environ["PATH"]])
        command = tier_command(plan, tier, source, self._command)
        what = f"the build for {'-march=native' if kind == 'native' else tier.name}"
        self._launchers.append(Path(environ["ARCHFLAGS_TIER_LAUNCHER"]))
        try:
            with recording(Path(environ["ARCHFLAGS_LOG"])) as events:
                self._run(what, command, project, environ, limit)
        except BuildError:
            remove_tree(folder)
            raise
        budget.build_seconds = max(time.monotonic() - started, 0.7 * budget.build_seconds)
        compiles = [event for event in events if event.action == "trial"]
        names = _source_names(compiles, source, with_fleet_in(source, plan).fleet.path.parent)
        originals, compiler = self.source.copy.parent, _commonest_compiler(compiles)
        return Copy(tier, folder, originals, project, variables, compiler, Attribution(names))

    def close(self) -> None:
        """Each copy has a launcher in the cache, which its build folders refer to."""
        for launcher in self._launchers:
            remove_tree(launcher.parent)

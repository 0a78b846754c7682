"""A run of `archflags tune`: build each tier, search, race the finalists, and write the file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.files import MIB, check_writable_folder, read_bytes, write_text
from archflags.fleet.machine import this_host
from archflags.fleet.model import Host
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.plan.recipes import TUNABLE
from archflags.plan.tiers import best_first
from archflags.plan.tuning import MARK, Tuning, read_tunings, tuning_text
from archflags.text import counted, shortened
from archflags.tiers.environment import start_cache_server
from archflags.tiers.failures import BuildError
from archflags.tiers.folders import workspace_for
from archflags.tiers.source import copy_project, fleet_files
from archflags.toolchain.buildable import buildable_tiers
from archflags.toolchain.identify import compiler_command
from archflags.tune.benchmark import Benchmark
from archflags.tune.budget import Budget, OutOfTimeError
from archflags.tune.candidates import candidates_for, noticed_recipes, other_compiler
from archflags.tune.copies import Copies, Copy, Kind
from archflags.tune.finalists import Finalists
from archflags.tune.noise import FEWEST_ROUNDS
from archflags.tune.race import Runner, calibrate, race, watch_for_waiting
from archflags.tune.report import Report
from archflags.tune.search import Search

_NATIVE, _FUSED = "-march=native", "-ffp-contract=fast"


class Request(NamedTuple):
    command: Sequence[str]
    bench: str
    output: Path
    compilers: Sequence[str]
    compare: str | None
    check: str | None
    minutes: float
    builds: int
    #: As a share of the time.
    most_noise: float
    root: Path | None


def _earlier_tunings(output: Path) -> list[Tuning]:
    """Fail now on what would otherwise fail after the measurements."""
    check_writable_folder(output.parent)
    if not output.exists() or (output.is_file() and not output.stat().st_size):
        return []
    if not output.is_file() or MARK.encode() not in read_bytes(output, 4 * MIB)[:1000]:
        raise ArchflagsError("`archflags tune` did not write it", "Give -o a new name.", output)
    return read_tunings(output)


def _cpu_name(host: Host) -> str:
    """A cloud's guests show one name for several generations."""
    _, family, model = host.identity[:3]
    return shortened(host.described, 100) + (f" (family {family} model {model})" if family else "")


class _Session:
    def __init__(self, plan: Plan, request: Request, budget: Budget) -> None:
        host = this_host()
        self._plan, self._request, self._budget, self._cpu = plan, request, budget, _cpu_name(host)
        self._benchmark = Benchmark(request.bench, request.compare, request.check, budget)
        self._others = list(map(other_compiler, request.compilers))
        #: The file's entries, by tier and compiler family.
        self.tunings = {(t.tier, t.compiler.family): t for t in _earlier_tunings(request.output)}
        self._targets, self._notes = buildable_tiers(plan, compiler_command())
        #: Best first, and the baseline last.
        self._runnable = [tier for tier in self._targets if tier.features <= host.features]
        self._finalists = Finalists(self._benchmark.comparison, self._notes)
        if not self._runnable:
            raise ArchflagsError(
                f"this machine cannot run the fleet's baseline, {plan.baseline.name}",
                "Tune on one of the fleet's hosts.",
            )
        if request.builds < (least := len(self._runnable) + 2):
            hint = "Raise --builds: each further one tries a recipe."
            raise ArchflagsError(f"the report alone takes {least} builds", hint)

    def _report(self, noise: float) -> Report:
        best, budget = self._finalists.untuned[self._runnable[0]], self._budget
        compared = self._benchmark.comparison.describe(best.results[0]) if best.results else ""
        compiler = str(best.copy.compiler or "no C, C++ or Fortran compiler")
        limit, seconds = self._request.most_noise, budget.seconds_spent
        return Report(self._cpu, compiler, noise, limit, compared, budget.builds, seconds)

    def _machines(self) -> dict[Target, int]:
        counts = dict.fromkeys(self._targets, 0)
        for host in self._plan.fleet.hosts:
            counts[next(tier for tier in counts if tier.features <= host.usual)] += host.count
        return counts

    def _build_untuned(self, copies: Copies, tier: Target) -> Copy:
        self._budget.report("building with the defaults", tier)
        self._finalists.untuned[tier] = runner = Runner(copies.build(tier))
        return runner.copy

    def _build_rival(self, copies: Copies, kind: Kind, flag: str, tuning: Tuning | None) -> None:
        self._budget.report(f"building with {flag}, for comparison")
        try:
            copy = copies.build(self._runnable[0], tuning, kind)
        except BuildError:
            self._notes.append(f"The project does not build with {flag}.")
        else:
            self._finalists.rivals[flag] = Runner(copy, is_optional=True)

    def _search(self, copies: Copies, untuned: Copy, noticed: dict[str, str]) -> None:
        tier, own, finalists = untuned.tier, untuned.compiler, self._finalists
        is_local = tier == self._runnable[0]
        if own is None or own.family not in TUNABLE:
            self._notes.append(f"{tier.name}: not tuned, as no source went to GCC or Clang.")
            return
        earlier = self.tunings.get((tier, own.family))
        if earlier and earlier.cpu not in ("", self._cpu) and not is_local:
            self._notes.append(f"{tier.name}: the file keeps what was tuned on {earlier.cpu}.")
            return
        cut_short = f"{tier.name}: not every recipe was tried. Raise --minutes or --builds."
        if not self._budget.allows(builds=2, runs=12):
            self._notes.append(cut_short)
            return
        search = Search(copies, self._benchmark, self._budget, untuned, own)
        self._budget.report(counted(len(search.hot), "hot source"), tier)
        tried = candidates_for(tier, own, self._others, is_local=is_local, noticed=noticed)
        tuning, copy = search.find(tried, earlier) or (Tuning(tier, own), None)
        if search.trials:
            finalists.tunings[tier] = tuning._replace(cpu=self._cpu)
        if copy:
            finalists.tuned[tier] = Runner(copy, is_optional=True)
        for label, why in search.rejected.items():
            self._notes.append(f"{tier.name}: rejected {label}, as {why}.")
        if search.is_cut_short:
            self._notes.append(cut_short)
        if is_local and not search.hot:
            self._notes.append(
                "The benchmark spent no time in the project's sources, as far as the profile "
                "shows. Check that it runs the code in its own folder."
            )

    def _noise(self, copy: Copy) -> float:
        self._budget.report("measuring the noise")
        noise = calibrate(copy, self._benchmark, self._budget)
        # A second try rides out a short burst of other work.
        if noise > self._request.most_noise and self._budget.allows(runs=4 * FEWEST_ROUNDS):
            return calibrate(copy, self._benchmark, self._budget)
        return noise

    def run(self, copies: Copies) -> Report:
        budget, finalists, (best, *lower) = self._budget, self._finalists, self._runnable
        first = self._build_untuned(copies, best)
        if (noise := self._noise(first)) > self._request.most_noise:
            return self._report(noise)
        if not budget.allows(len(lower) + 2, FEWEST_ROUNDS * (len(lower) + 3)):
            raise OutOfTimeError("timing the tiers", budget.minutes)
        untuned = [first, *(self._build_untuned(copies, tier) for tier in lower)]
        if first.compiler:
            self._build_rival(copies, "native", _NATIVE, None)

        # The race has each tier twice, and two rivals. An old tier can take far longer.
        runs = [watch_for_waiting(copy, self._benchmark) for copy in untuned]
        one_each = sum(run.seconds for run in runs) / budget.run_seconds
        can_fuse = bool(first.compiler) and "fma" in best.features
        budget.reserved = int(can_fuse), round((2 * one_each + 2) * (FEWEST_ROUNDS + 3))
        noticed = noticed_recipes(copies.source.copy, self._request.command)
        for copy in untuned:
            self._search(copies, copy, noticed)
        self._notes += [f"The recipe {name} was not tried: {why}." for name, why in noticed.items()]
        if can_fuse:
            self._build_rival(copies, "fused", _FUSED, finalists.tunings.get(best))

        budget.report("timing all builds in turn")
        if (noise := race(finalists.runners, self._benchmark, budget)) > self._request.most_noise:
            return self._report(noise)
        fused = finalists.fusing(finalists.rival(_FUSED))
        tiers = finalists.tier_reports(self._machines(), finalists.rival(_NATIVE))
        self.tunings |= {(t.tier, t.compiler.family): t for t in finalists.tunings.values()}
        return self._report(noise)._replace(tiers=tiers, fused=fused, notes=self._notes)


def tune(plan: Plan, request: Request) -> Report:
    budget, project = Budget(request.minutes, request.builds), Path.cwd().resolve()
    session = _Session(plan, request, budget)
    with workspace_for(f"tune {project.name}") as workspace:
        source = copy_project(project, request.root, workspace, fleet_files(plan, project))
        start_cache_server(os.environ, request.command)
        with closing(Copies(plan, source, request.command, workspace, budget)) as copies:
            report = session.run(copies)
    if not report.is_noisy or not request.output.exists():
        order = best_first(tier for tier, _ in session.tunings)
        tunings = sorted(session.tunings.values(), key=lambda tuning: order.index(tuning.tier))
        write_text(request.output, tuning_text(tunings))
    return report

"""A run of `archflags tune`: build each tier, search, race the finalists, and write the file."""

from __future__ import annotations

import os
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from archflags.errors import ArchflagsError
from archflags.files import MIB, read_bytes, write_text
from archflags.fleet.machine import this_host
from archflags.fleet.model import machines
from archflags.isa.levels import Target
from archflags.plan.model import Plan
from archflags.plan.recipes import TUNABLE
from archflags.plan.tiers import best_first
from archflags.plan.tuning import MARK, Tuning, read_tunings, tuning_text
from archflags.text import counted, grouped, shortened
from archflags.tiers.commands import BuildError
from archflags.tiers.source import copy_project, workspace_for
from archflags.toolchain.buildable import buildable_tiers
from archflags.toolchain.identify import compiler_command
from archflags.tune.benchmark import Benchmark
from archflags.tune.budget import Budget, OutOfTimeError
from archflags.tune.candidates import candidates_for, noticed_recipes, other_compiler
from archflags.tune.copies import Copies, Kind
from archflags.tune.noise import FEWEST_ROUNDS
from archflags.tune.race import Runner, calibrate, race
from archflags.tune.report import Fused, Report, TierReport
from archflags.tune.search import Search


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
    nearest = next(path for path in output.absolute().parents if path.exists())
    if output.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ArchflagsError("cannot write a file there", "Give -o another path.", output)
    if not output.exists() or (output.is_file() and not output.stat().st_size):
        return []
    if not output.is_file() or MARK.encode() not in read_bytes(output, 4 * MIB)[:1000]:
        raise ArchflagsError("`archflags tune` did not write it", "Give -o a new name.", output)
    return read_tunings(output)


class _Session:
    def __init__(self, plan: Plan, request: Request, budget: Budget) -> None:
        self._plan, self._request, self._host = plan, request, this_host()
        self._cpu = shortened(self._host.described, 100)
        self._budget = budget
        self._benchmark = Benchmark(request.bench, request.compare, request.check, self._budget)
        self._others = list(map(other_compiler, request.compilers))
        #: The file's entries, by tier and compiler family.
        self.tunings = {(t.tier, t.compiler.family): t for t in _earlier_tunings(request.output)}
        self._targets, self._notes = buildable_tiers(plan, compiler_command())
        #: Best first, and the baseline last.
        self._runnable = [tier for tier in self._targets if tier.features <= self._host.features]
        self._untuned: dict[Target, Runner] = {}
        self._tuned: dict[Target, Runner] = {}
        self._found: dict[Target, Tuning] = {}
        if not self._runnable:
            raise ArchflagsError(
                f"this machine cannot run the fleet's baseline, {plan.baseline.name}",
                "Tune on one of the fleet's hosts.",
            )
        if request.builds < (least := len(self._runnable) + 2):
            raise ArchflagsError(
                f"the report alone takes {least} builds",
                "Raise --builds: each more tries a recipe.",
            )

    def _report(self, noise: float) -> Report:
        best, budget = self._untuned[self._runnable[0]], self._budget
        compared = self._benchmark.comparison.describe(best.results[0]) if best.results else ""
        compiler = str(best.copy.compiler or "no C, C++ or Fortran compiler")
        limit, seconds = self._request.most_noise, budget.seconds_spent
        return Report(self._cpu, compiler, noise, limit, compared, budget.builds, seconds)

    def _build_untuned(self, copies: Copies, tier: Target) -> None:
        self._budget.report(f"{tier.name}: building with the defaults")
        self._untuned[tier] = Runner(copies.build(tier))

    def _build_rival(self, copies: Copies, kind: Kind, flag: str) -> Runner | None:
        best = self._runnable[0]
        if not self._untuned[best].copy.compiler or (
            kind == "fused" and "fma" not in best.features
        ):
            return None
        self._budget.report(f"building with {flag}, for comparison")
        try:
            tuning = self._found.get(best) if kind == "fused" else None
            return Runner(copies.build(best, tuning, kind), is_optional=True)
        except BuildError:
            self._notes.append(f"The project does not build with {flag}.")
            return None

    def _search(self, copies: Copies, tier: Target, noticed: dict[str, str]) -> None:
        untuned, is_local = self._untuned[tier].copy, tier == self._runnable[0]
        own = untuned.compiler
        if own is None or own.family not in TUNABLE:
            self._notes.append(f"{tier.name}: not tuned, as no source went to GCC or Clang.")
            return
        earlier = self.tunings.get((tier, own.family))
        if earlier and earlier.cpu != self._cpu and not is_local:
            self._notes.append(f"{tier.name}: the file keeps what was tuned on {earlier.cpu}.")
            return
        cut_short = f"{tier.name}: not every recipe was tried. Raise --minutes or --builds."
        if not self._budget.allows(builds=2, runs=12):
            self._notes.append(cut_short)
            return
        search = Search(copies, self._benchmark, self._budget, untuned, own)
        self._budget.report(f"{tier.name}: {counted(len(search.hot), 'hot source')}")
        tried = candidates_for(tier, own, self._others, is_local=is_local, noticed=noticed)
        if found := search.find(tried, earlier):
            self._found[tier], self._tuned[tier] = found[0], Runner(found[1], is_optional=True)
        elif search.trials:
            self._found[tier] = Tuning(tier, own)
        for label, why in search.rejected.items():
            self._notes.append(f"{tier.name}: rejected {label}, as {why}.")
        if search.is_cut_short:
            self._notes.append(cut_short)
        if is_local and not search.hot:
            self._notes.append(
                "The profile shows no hot source, so all sources were tuned as one. "
                "If the build strips its programs, tune it without that step."
            )

    def _confirm(self, tier: Target) -> Runner:
        """The build that the tier will ship as. A tuning that did not hold up is taken back."""
        untuned, tuned, tuning = self._untuned[tier], self._tuned.get(tier), self._found.get(tier)
        if tuned is None or tuning is None:
            return untuned
        fault = tuned.failure or tuned.change_from(untuned, self._benchmark)
        if not fault and (speed := tuned.speed_over(untuned)).is_gain:
            self._found[tier] = tuning._replace(gain=f"{speed.estimate:.2f}")
            return tuned
        self._found[tier] = Tuning(tier, tuning.compiler)
        why = fault or "fresh runs did not confirm their gain"
        self._notes.append(f"{tier.name}: the best recipes were dropped, as {why}.")
        return untuned

    def _tier_reports(self, copies: Copies, native: Runner | None) -> list[TierReport]:
        baseline = self._untuned[self._runnable[-1]]
        hosts = grouped(
            self._plan.fleet.hosts,
            lambda host: next(tier for tier in self._targets if tier.features <= host.usual),
        )
        reports: list[TierReport] = []
        fallback: Runner | None = None
        for tier in reversed(self._targets):
            report = TierReport(tier.name, machines(hosts.get(tier, ())))
            if tier in self._runnable:
                runner = self._confirm(tier)
                report = report._replace(
                    seconds=statistics.median(runner.times),
                    over_baseline=runner.speed_over(baseline).estimate,
                    over_native=runner.speed_over(native).estimate if native else None,
                    over_untuned=runner.speed_over(self._untuned[tier]).estimate,
                    size=runner.copy.binary_bytes(copies.source.copy),
                    fallback=(fallback.copy.tier.name, runner.speed_over(fallback))
                    if fallback
                    else None,
                    tuning=self._found.get(tier),
                )
                fallback = runner if report.is_worth_shipping else fallback
                if change := runner.change_from(baseline, self._benchmark):
                    self._notes.append(
                        f"{tier.name} has another result than the baseline: {change}."
                    )
            reports.append(report)
        return reports[::-1]

    def run(self, copies: Copies) -> Report:
        budget, benchmark, (best, *lower) = self._budget, self._benchmark, self._runnable
        self._build_untuned(copies, best)
        budget.report("measuring the noise")
        # A second try rides out a short burst of other work.
        for _ in range(2):
            noise = calibrate(self._untuned[best].copy, benchmark, budget)
            if noise <= self._request.most_noise or not budget.allows(runs=4 * FEWEST_ROUNDS):
                break
        if noise > self._request.most_noise:
            return self._report(noise)
        if not budget.allows(len(lower) + 2, FEWEST_ROUNDS * (len(lower) + 3)):
            raise OutOfTimeError("timing the tiers", budget.minutes)
        racing = 0.0
        for tier in lower:
            self._build_untuned(copies, tier)
        for runner in self._untuned.values():
            # An old tier can take several times as long.
            racing += 2 * benchmark.run(runner.copy).seconds / budget.run_seconds
        native = self._build_rival(copies, "native", "-march=native")
        budget.reserved = 1, round((racing + 2) * (FEWEST_ROUNDS + 3))
        noticed = noticed_recipes(copies.source.copy)
        for tier in self._runnable:
            self._search(copies, tier, noticed)
        self._notes += [f"The recipe {name} was not tried: {why}." for name, why in noticed.items()]
        fused = self._build_rival(copies, "fused", "-ffp-contract=fast")

        budget.report("timing all builds in turn")
        runners = [*self._untuned.values(), *self._tuned.values(), *filter(None, (native, fused))]
        noise = race(runners, benchmark, budget)
        if noise > self._request.most_noise:
            return self._report(noise)
        for flag, rival in (("-march=native", native), ("-ffp-contract=fast", fused)):
            if rival and rival.failure:
                self._notes.append(f"With {flag}, {rival.failure}.")
        unfused = self._tuned.get(best, self._untuned[best])
        fusing = None
        if fused and not fused.failure and not unfused.failure:
            fusing = Fused(
                best.name, fused.speed_over(unfused), fused.change_from(unfused, benchmark)
            )
        tiers = self._tier_reports(copies, native if native and not native.failure else None)
        for tier, tuning in self._found.items():
            self.tunings[tier, tuning.compiler.family] = tuning._replace(cpu=self._cpu)
        return self._report(noise)._replace(tiers=tiers, fused=fusing, notes=self._notes)


def tune(plan: Plan, request: Request) -> Report:
    budget, project = Budget(request.minutes, request.builds), Path.cwd().resolve()
    session = _Session(plan, request, budget)
    with workspace_for(f"tune {project.name}") as workspace:
        source = copy_project(project, request.root, workspace)
        report = session.run(Copies(plan, source, request.command, workspace, budget))
    if not report.is_noisy or not request.output.exists():
        order = best_first(tier for tier, _ in session.tunings)
        tunings = sorted(session.tunings.values(), key=lambda tuning: order.index(tuning.tier))
        write_text(request.output, tuning_text(tunings))
    return report

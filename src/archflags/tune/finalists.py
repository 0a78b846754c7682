"""The builds of the last race, and what their times and results mean."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from archflags.isa.levels import Target
from archflags.plan.tuning import Tuning
from archflags.tune.race import Runner
from archflags.tune.report import Fused, TierReport
from archflags.tune.results import Comparison


@dataclass
class Finalists:
    comparison: Comparison
    #: For the report.
    notes: list[str]
    #: The tiers that this machine runs, best first.
    untuned: dict[Target, Runner] = field(default_factory=dict)
    tuned: dict[Target, Runner] = field(default_factory=dict)
    #: For each tier that was searched, also where nothing gained.
    tunings: dict[Target, Tuning] = field(default_factory=dict)
    #: The best tier with another flag, by that flag.
    rivals: dict[str, Runner] = field(default_factory=dict)

    @property
    def runners(self) -> list[Runner]:
        return [*self.untuned.values(), *self.tuned.values(), *self.rivals.values()]

    def rival(self, flag: str) -> Runner | None:
        runner = self.rivals.get(flag)
        if runner and runner.failure:
            self.notes.append(f"With {flag}, {runner.failure}.")
            return None
        return runner

    def fusing(self, fused: Runner | None) -> Fused | None:
        tier, untuned = next(iter(self.untuned.items()))
        unfused = self.tuned.get(tier, untuned)
        if fused is None or unfused.failure:
            return None
        change = fused.change_from(unfused, self.comparison)
        return Fused(tier.name, fused.speed_over(unfused), change)

    def _confirmed(self, tier: Target) -> Runner:
        """The build that the tier will ship as. A tuning that did not hold up is taken back."""
        untuned = self.untuned[tier]
        if tier not in self.tuned:
            return untuned
        tuned, tuning = self.tuned[tier], self.tunings[tier]
        fault = tuned.failure or tuned.change_from(untuned, self.comparison)
        if not fault and (speed := tuned.speed_over(untuned)).is_gain:
            self.tunings[tier] = tuning._replace(gain=f"{speed.estimate:.2f}")
            return tuned
        self.tunings[tier] = Tuning(tier, tuning.compiler, cpu=tuning.cpu)
        why = fault or "fresh runs did not confirm their gain"
        self.notes.append(f"{tier.name}: the best recipes were dropped, as {why}.")
        return untuned

    def tier_reports(
        self, machines: Mapping[Target, int], native: Runner | None
    ) -> list[TierReport]:
        """`machines` has every tier, best first."""
        *_, baseline = self.untuned.values()
        reports: list[TierReport] = []
        below: Runner | None = None
        for tier in reversed(list(machines)):
            report = TierReport(tier.name, machines[tier])
            if tier in self.untuned:
                runner = self._confirmed(tier)
                report = report._replace(
                    seconds=statistics.median(runner.times),
                    over_baseline=runner.speed_over(baseline).estimate,
                    over_native=runner.speed_over(native).estimate if native else None,
                    over_untuned=runner.speed_over(self.untuned[tier]).estimate,
                    size=runner.copy.binary_bytes(),
                    fallback=(below.copy.tier.name, runner.speed_over(below)) if below else None,
                    tuning=self.tunings.get(tier),
                )
                below = runner if report.is_worth_shipping else below
                if change := runner.change_from(baseline, self.comparison):
                    self.notes.append(
                        f"{tier.name} has another result than the baseline: {change}."
                    )
            reports.append(report)
        return reports[::-1]

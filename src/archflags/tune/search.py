"""The search for one tier's recipes.

One build tries one recipe on every hot source at once, each on top of that source's best so far,
and the profile shows which of them gained. So the number of builds does not grow with the number
of sources.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from archflags.catalog.compilers import Compiler
from archflags.plan.tuning import Choice, Tuning
from archflags.text import shortened_list
from archflags.tiers.failures import BuildError
from archflags.tune.benchmark import Benchmark, BenchmarkError, Run
from archflags.tune.budget import Budget
from archflags.tune.candidates import Candidates
from archflags.tune.copies import Copies, Copy
from archflags.tune.noise import spread
from archflags.tune.sampler import INTERVAL, Sampler

#: A part is a hot source, or this: all other sources together.
REST = ""

_MOST_HOT = 64
# Shares of the benchmark's time. The rest holds the system's time too, so it must be larger.
_HOT_SOURCE, _HOT_REST, _NEARLY_ALL = 0.005, 0.05, 0.93
_LEAST_STEP = 0.03
_PAIRS, _CONFIRMING_PAIRS, _RECENT = 3, 5, 6
# A short benchmark is repeated, so that a profile has some hundred samples.
_LEAST_SECONDS = 0.2
# So is one with many hot sources, if it costs no more than this share of the time that is free.
_SECONDS_A_PART, _SHARE_A_PROFILE = 0.03, 1 / 300

Choices = dict[str, Choice]
Costs = dict[str, float]


class _Best(NamedTuple):
    choice: Choice
    #: The part's time, as a share of its time in the untuned build.
    ratio: float


class _RejectedError(Exception):
    """A trial did not build, failed the benchmark or changed its result."""


def _typical(times: Sequence[float]) -> float:
    """Other load only ever adds time, so the faster half is nearer the truth."""
    return fmean(sorted(times)[: (len(times) + 1) // 2])


class Search:
    def __init__(
        self, copies: Copies, benchmark: Benchmark, budget: Budget, untuned: Copy, own: Compiler
    ) -> None:
        self._copies, self._benchmark, self._budget = copies, benchmark, budget
        self._untuned, self._compiler = untuned, own
        first = benchmark.run(untuned)
        self._expected = first.result
        self._repeats = min(math.ceil(_LEAST_SECONDS / first.seconds), 20)
        self._limit = 10 * max(first.seconds, budget.run_seconds) + 10
        #: How far off a part's time may be, from sampling alone.
        self._resolution = INTERVAL
        #: The untuned build's share of the time in each hot source.
        self.hot = self._hot_sources()
        rest = [REST] if 1 - sum(self.hot.values()) >= _HOT_REST else []
        dominant = [name for name, share in self.hot.items() if share >= _NEARLY_ALL]
        self._parts = dominant or [*self.hot, *rest]
        wanted = min(_SECONDS_A_PART * len(self._parts), _SHARE_A_PROFILE * budget.seconds_free)
        self._repeats = max(self._repeats, min(round(wanted / first.seconds), 20))
        self._references: list[Costs] = []
        self.trials, self.is_cut_short = 0, False
        #: Why each rejected recipe was, for the report.
        self.rejected: dict[str, str] = {}

    def _run(self, copy: Copy, sampler: Sampler | None) -> Run:
        comparison = self._benchmark.comparison
        # A trial that hangs must not use up the time that later steps need.
        limit = math.inf if copy is self._untuned else min(self._limit, self._budget.seconds_free)
        run = self._benchmark.run(copy, sampler, limit)
        if copy is self._untuned:
            comparison.learn(run.result, self._expected)
        elif change := comparison.change(run.result, self._expected):
            raise _RejectedError(f"it changes the result: {change}")
        return run

    def _profile(self, copy: Copy) -> tuple[Costs, float]:
        """The seconds of each source, and of all."""
        sampler = Sampler(str(copy.folder))
        total = sum(self._run(copy, sampler).cpu_seconds for _ in range(self._repeats))
        self._resolution = fmean([self._resolution, sampler.resolution])
        idle = 0 if self._benchmark.by_cpu_time else sampler.idle_seconds
        return copy.attribution.by_source(sampler.seconds), total + idle

    def _hot_sources(self) -> Costs:
        seconds, total = self._profile(self._untuned)
        least = max(_HOT_SOURCE * total, 4 * INTERVAL)
        hottest = sorted(seconds, key=lambda name: -seconds[name])[:_MOST_HOT]
        return {name: seconds[name] / total for name in hottest if seconds[name] >= least}

    def _costs(self, copy: Copy) -> Costs:
        if len(self._parts) == 1:
            runs = (self._run(copy, None) for _ in range(self._repeats))
            return {self._parts[0]: sum(map(self._benchmark.cost, runs))}
        seconds, total = self._profile(copy)
        costs = {name: seconds.get(name, 0.0) for name in self.hot}
        return {**costs, REST: max(total - sum(costs.values()), 0)}

    def _reference(self, part: str) -> list[float]:
        return [costs[part] + INTERVAL for costs in self._references[-_RECENT:]]

    def _bar(self, part: str, ratio: float) -> float:
        """What a part must beat, to gain on this ratio by more than noise and one sample."""
        times = self._reference(part)
        step = min(max(_LEAST_STEP, spread(times)), 0.5)
        return ratio * (1 - step) - self._resolution / _typical(times)

    def _ratios(self, copy: Copy, to_beat: Costs, pairs: int = _PAIRS) -> Costs:
        """Run the copy in turn with the untuned build, for as long as some part looks hopeful."""
        runs: list[Costs] = []
        while True:
            self._references.append(self._costs(self._untuned))
            runs.append(self._costs(copy))
            ratios = {
                part: _typical([run[part] + INTERVAL for run in runs])
                / _typical(self._reference(part))
                for part in to_beat
            }
            is_hopeful = any(
                ratios[part] < self._bar(part, ratio) * (1 + spread(self._reference(part)))
                for part, ratio in to_beat.items()
            )
            if len(runs) == pairs or not is_hopeful:
                return ratios

    def _tuning(self, choices: Choices) -> Tuning:
        rest = choices.get(REST, Choice())
        sources = {name: choices.get(name, Choice()) for name in self._parts if name != REST}
        listed = {name: choice for name, choice in sources.items() if choice != rest}
        return Tuning(self._untuned.tier, self._compiler, rest, listed)

    def _build(self, choices: Choices) -> Copy:
        limit = self._budget.seconds_free
        return self._copies.build(self._untuned.tier, self._tuning(choices), limit=limit)

    def _allows(self, builds: int, pairs: int) -> bool:
        # Sampling slows a run.
        return self._budget.allows(builds, math.ceil(2.6 * pairs * self._repeats))

    def _measure(self, choices: Choices, to_beat: Costs) -> Costs:
        self.trials += 1
        try:
            copy = self._build(choices)
        except BuildError as error:
            errors = (line.strip() for line in error.output.splitlines() if "error" in line.lower())
            raise _RejectedError(f"it does not build: {next(errors, 'no message')}") from None
        try:
            return self._ratios(copy, to_beat)
        except BenchmarkError as error:
            raise _RejectedError(error.what) from None
        finally:
            copy.discard()

    def _try(self, label: str, choices: Choices, best: dict[str, _Best]) -> bool:
        """Put what gains into `best`. Returns whether the trial was sound."""
        if not choices:
            return True
        # One more build is for the best choices together.
        if not self._allows(2, _PAIRS):
            self.is_cut_short = True
            return True
        to_beat = {part: best[part].ratio if part in best else math.inf for part in choices}
        try:
            ratios = self._measure(choices, to_beat)
        except _RejectedError as error:
            self._budget.report(f"{label}: rejected, as {error}", self._untuned.tier)
            self.rejected.setdefault(label, str(error))
            return False
        gains = []
        for part, ratio in sorted(ratios.items(), key=lambda item: item[1]):
            if ratio < self._bar(part, to_beat[part]):
                best[part] = _Best(choices[part], ratio)
                gains.append(f"{part or 'other sources'} {1 / ratio:.2f}")
        outcome = shortened_list(gains, 3) or "no gain"
        self._budget.report(f"{label}: {outcome}", self._untuned.tier)
        return True

    def _try_around_faults(self, label: str, choices: Choices, best: dict[str, _Best]) -> None:
        """One source should not cost the others a recipe, so look for it by halves."""
        if self._try(label, choices, best):
            return
        while len(items := list(choices.items())) > 1:
            halves = dict(items[: len(items) // 2]), dict(items[len(items) // 2 :])
            faulty = [half for half in halves if not self._try(label, half, best)]
            if len(faulty) != 1:
                return
            choices = faulty[0]

    def _explore(self, candidates: Sequence[Candidates], earlier: Tuning | None) -> Choices:
        defaults = {part: _Best(Choice(), 1.0) for part in self._parts}
        bests = [{} if each.use else dict(defaults) for each in candidates]
        remembered = dict(defaults)
        if earlier:
            present = {part: earlier.sources.get(part, earlier.rest) for part in self._parts}
            choices = {
                part: choice
                for part, choice in present.items()
                if choice != Choice() and any(each.offers(choice) for each in candidates)
            }
            self._try("the file's present choices", choices, remembered)
        for each, best in zip(candidates, bests, strict=True):
            if each.use:
                alone = dict.fromkeys(self._parts, Choice((), each.use))
                self._try_around_faults(str(each.use), alone, best)
        # The compilers take turns, so that each gets its likeliest recipes within any budget.
        for names in zip_longest(*(each.recipes for each in candidates)):
            for each, best, name in zip(candidates, bests, names, strict=True):
                if name:
                    choices = {
                        part: choice
                        for part, old in best.items()
                        if (choice := each.added(old.choice, name)) != old.choice
                    }
                    self._try_around_faults(str(Choice((name,), each.use)), choices, best)
        winners = remembered
        for best in bests:
            winners |= {
                part: found
                for part, found in best.items()
                if found.ratio < self._bar(part, winners[part].ratio)
            }
        return {part: found.choice for part, found in winners.items() if found.choice != Choice()}

    def _confirmed(self, copy: Copy, choices: Choices) -> Choices:
        """The best of many trials is partly luck, so each part must gain again in fresh runs."""
        if len(self._parts) == 1 or not self._allows(1, _CONFIRMING_PAIRS):
            return choices
        ratios = self._ratios(copy, dict.fromkeys(choices, math.inf), _CONFIRMING_PAIRS)
        return {part: each for part, each in choices.items() if ratios[part] < 1 - _LEAST_STEP}

    def find(
        self, candidates: Sequence[Candidates], earlier: Tuning | None
    ) -> tuple[Tuning, Copy] | None:
        """The best tuning and its build, if anything gains. It is yet to be timed as a whole."""
        tier, (builds, runs) = self._untuned.tier, self._budget.reserved
        if len(self._parts) > 1:
            self._budget.reserved = builds, runs + 3 * _CONFIRMING_PAIRS * self._repeats
        choices = self._explore(candidates, earlier)
        self._budget.reserved = builds, runs
        if not choices:
            return None
        self._budget.report("building the best choices together", tier)
        try:
            copy = self._build(choices)
            if (kept := self._confirmed(copy, choices)) == choices:
                return self._tuning(choices), copy
            copy.discard()
            return (self._tuning(kept), self._build(kept)) if kept else None
        except (BuildError, BenchmarkError, _RejectedError) as error:
            self.rejected["the best choices together"] = str(error).partition("\n")[0]
            return None

"""Timing whole builds against each other, in fresh runs that take turns."""

from __future__ import annotations

import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from archflags.tune.benchmark import Benchmark, BenchmarkError, Run
from archflags.tune.budget import Budget
from archflags.tune.copies import Copy
from archflags.tune.noise import FEWEST_ROUNDS, Speed, speed, spread
from archflags.tune.results import Comparison, Result
from archflags.tune.sampler import Sampler

# More rounds narrow the bounds, so a race goes on for a while if the budget has room.
_WANTED_ROUNDS, _MOST_ROUNDS, _WANTED_SECONDS = 14, 21, 30
_ONE_BUSY_THREAD, _LEAST_CPU_SECONDS = (0.9, 1.1), 0.02
# A first run that takes so much longer made something that later ones reuse.
_COLD = 1.2


@dataclass(eq=False)
class Runner:
    copy: Copy
    #: The race goes on without it if it fails.
    is_optional: bool = False
    times: list[float] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    failure: str | None = None

    def speed_over(self, other: Runner) -> Speed:
        return speed(self.times, other.times)

    def run(self, benchmark: Benchmark, limit: float) -> None:
        try:
            run = benchmark.run(self.copy, limit=limit)
        except BenchmarkError as error:
            if not self.is_optional:
                raise
            self.failure = error.what
            return
        self.times.append(benchmark.cost(run))
        self.results.append(run.result)
        if not self.is_optional:
            benchmark.comparison.learn(run.result, self.results[0])

    def change_from(self, other: Runner, comparison: Comparison) -> str | None:
        """How any of its results differs from the other's."""
        changes = (comparison.change(each, other.results[0]) for each in self.results)
        return next(filter(None, changes), None)


def watch_for_waiting(copy: Copy, benchmark: Benchmark) -> Run:
    """One run, after which the clock counts unless it kept exactly one thread busy."""
    sampler = Sampler(str(copy.folder))
    run = benchmark.run(copy, sampler)
    benchmark.by_cpu_time &= _ONE_BUSY_THREAD[0] <= sampler.parallelism <= _ONE_BUSY_THREAD[1]
    # A run this short may only seem busy, by waiting for a core.
    benchmark.by_cpu_time &= run.cpu_seconds > _LEAST_CPU_SECONDS
    return run


def calibrate(copy: Copy, benchmark: Benchmark, budget: Budget) -> float:
    """Choose the clock and learn what varies in the output. Returns the noise."""
    benchmark.by_cpu_time = True
    first = watch_for_waiting(copy, benchmark)
    runner, started = Runner(copy), budget.seconds_spent
    for _ in range(FEWEST_ROUNDS):
        runner.run(benchmark, float("inf"))
        budget.run_seconds = (budget.seconds_spent - started) / len(runner.times)
    is_slower = benchmark.cost(first) > _COLD * statistics.median(runner.times)
    if is_slower or benchmark.comparison.change(first.result, runner.results[0]):
        benchmark.warm_up_from_now(copy)
    return spread(runner.times)


def race(runners: Sequence[Runner], benchmark: Benchmark, budget: Budget) -> float:
    """Fill in the runners' times. Returns the noise."""
    # A new order in each round keeps a periodic disturbance from favouring one build.
    order, started = random.Random(0), budget.seconds_spent
    for rounds in range(1, _MOST_ROUNDS + 1):
        before = budget.seconds_spent
        for runner in order.sample(runners, len(runners)):
            if not runner.failure:
                limit = 50 * budget.run_seconds + 10 if runner.is_optional else float("inf")
                runner.run(benchmark, limit)
        is_enough = rounds >= _WANTED_ROUNDS and budget.seconds_spent - started > _WANTED_SECONDS
        if is_enough or 1.5 * (budget.seconds_spent - before) > budget.seconds_left:
            break
    return statistics.median(spread(runner.times) for runner in runners if not runner.failure)

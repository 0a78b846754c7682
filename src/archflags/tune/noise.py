"""Telling a gain from noise."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

#: The fewest rounds in which a gain can be told from luck at odds of 100 to 1.
FEWEST_ROUNDS = 7
#: A smaller speed-up is within what moving the code in memory does.
LEAST_GAIN = 1.02

_ONE_IN_100 = statistics.NormalDist().inv_cdf(0.99)


def spread(times: Sequence[float]) -> float:
    """The scatter of repeated runs as a share of their median, with one stray in seven left out.

    For a normal distribution this is about the standard deviation.
    """
    if len(times) < 2:
        return 0.0
    low, _, middle, _, high = statistics.quantiles(times, n=6, method="inclusive")
    return (high - low) / 2 / middle if middle else 0.0


class Speed(NamedTuple):
    """How many times as fast one build is as another, and bounds that each hold 99 times in 100."""

    estimate: float
    low: float
    high: float

    @property
    def is_gain(self) -> bool:
        return self.estimate >= LEAST_GAIN and self.low > 1


def speed(times: Sequence[float], reference: Sequence[float]) -> Speed:
    """Compare runs that were taken in pairs, by Hodges and Lehmann's estimate and Wilcoxon's test.

    These use only ranks, so a disturbed run makes no gain, and from 14 rounds on it hides none.
    """
    logs = [math.log(theirs / ours) for ours, theirs in zip(times, reference, strict=True)]
    means = sorted(math.exp((a + b) / 2) for a, b in combinations_with_replacement(logs, 2))
    count = len(logs)
    if count < FEWEST_ROUNDS:
        return Speed(statistics.median(means), 0, math.inf)
    deviation = math.sqrt(count * (count + 1) * (2 * count + 1) / 24)
    cut = max(0, math.floor(len(means) / 2 - _ONE_IN_100 * deviation - 0.5))
    return Speed(statistics.median(means), means[cut], means[-1 - cut])

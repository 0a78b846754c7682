import random

import pytest

from archflags.tune.noise import speed, spread


def runs(dice, seconds, scatter, count):
    return [seconds * dice.lognormvariate(0, scatter) for _ in range(count)]


@pytest.mark.parametrize("count", [7, 10, 21])
def test_luck_passes_for_a_gain_about_once_in_a_hundred(count):
    dice = random.Random(count)
    trials = (speed(runs(dice, 1, 0.1, count), runs(dice, 1, 0.1, count)) for _ in range(1000))
    assert sum(trial.is_gain for trial in trials) <= 18


def test_a_gain_above_the_noise_is_found_despite_a_disturbed_run():
    dice = random.Random(0)
    found = speed([5, *runs(dice, 1, 0.01, 13)], runs(dice, 1.1, 0.01, 14))
    assert found.is_gain
    assert found.estimate == pytest.approx(1.1, abs=0.02)


def test_too_few_rounds_or_too_small_a_gain_prove_nothing():
    assert not speed([1] * 6, [2] * 6).is_gain
    assert not speed([1] * 20, [1.01] * 20).is_gain


def test_spread_is_the_standard_deviation_without_strays():
    assert spread(runs(random.Random(0), 3, 0.05, 2000)) == pytest.approx(0.05, rel=0.1)
    assert spread([1, 1, 1, 1, 1, 1, 9]) == 0

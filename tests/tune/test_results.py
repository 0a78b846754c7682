import pytest

from archflags.errors import ArchflagsError
from archflags.tune.results import Comparison


def change(comparison, first, second, trial):
    expected = comparison.result(first)
    comparison.learn(comparison.result(second), expected)
    return comparison.change(comparison.result(trial), expected)


def test_numbers_that_vary_in_one_build_are_left_out():
    seen = "sum=42 in 9.8ms, 1.2e+03/s", "sum=42 in  10.1ms, 990/s"
    assert change(Comparison(None, False), *seen, "sum=42 in 3ms, 4e4/s") is None
    assert "sum=43" in change(Comparison(None, False), *seen, "sum=43 in 3ms, 4e4/s")


def test_a_missing_line_is_a_change():
    assert change(Comparison(None, False), "a\nb", "a\nb", "a") == "`b` became ``"


def test_words_that_vary_need_the_user():
    with pytest.raises(ArchflagsError, match="--compare"):
        change(Comparison(None, False), "at noon", "at night", "")


@pytest.mark.parametrize("pattern", ["^sum", r"sum (\w+)"])
def test_a_pattern_picks_lines_or_groups(pattern):
    assert change(Comparison(pattern, True), "sum ff\n1 s", "sum ff\n2 s", "sum ff\nquick") is None
    assert change(Comparison(pattern, True), "sum ff\n1 s", "sum ff\n2 s", "sum fe\n1 s")


@pytest.mark.parametrize(("pattern", "cause"), [("total", "no result"), ("took", "differs")])
def test_a_stated_result_must_be_there_and_steady(pattern, cause):
    with pytest.raises(ArchflagsError, match=cause):
        change(Comparison(pattern, True), "took 1", "took 2", "")

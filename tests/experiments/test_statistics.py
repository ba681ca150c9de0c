import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tfddpg.experiments.report.statistics import (
    chance_of_beating,
    estimate_iqm,
    interquartile_mean,
    verdict,
)

scores = st.lists(st.integers(-20, 20), min_size=1, max_size=12).map(np.float64)


def test_a_case_worked_on_paper():
    """Of eight scores the middle four are 3, 4, 6 and 7. Of the six pairs, 3 win and 1 ties."""
    assert estimate_iqm(np.array([100.0, 3, -50, 7, 4, 1, 6, 9])).value == 5
    assert chance_of_beating(np.array([1.0, 3, 5]), np.array([2.0, 3])).value == 3.5 / 6


def test_the_interval_of_three_seeds_is_their_range():
    """A resample is all the lowest seed once in 27 times, which is more than 2.5%."""
    assert estimate_iqm(np.array([0.0, 3, 9])) == (4, 0, 9)
    assert np.isnan(estimate_iqm(np.array([0.0, 3]))[1:]).all()


@given(scores, scores)
def test_the_figures_are_scipys(ours, theirs):
    assert interquartile_mean(ours) == pytest.approx(stats.trim_mean(ours, 0.25))
    pairs_won = stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic
    assert chance_of_beating(ours, theirs).value == pytest.approx(
        pairs_won / ours.size / theirs.size
    )


@pytest.mark.parametrize("count", [8, 20])
def test_the_intervals_are_those_of_scipys_bootstrap(count):
    rng = np.random.default_rng(count)
    ours, theirs = rng.normal(0.5, 1, count), rng.normal(0, 2, count + 3)
    options = {"method": "percentile", "n_resamples": 20_000, "rng": rng}

    def middle(x, axis):
        return stats.trim_mean(x, 0.25, axis)

    def chance(x, y, axis):
        return (x[..., None] > y[..., None, :]).mean(axis=(-1, -2))

    expected = stats.bootstrap([ours], middle, **options).confidence_interval
    assert estimate_iqm(ours)[1:] == pytest.approx(expected, abs=0.04)
    expected = stats.bootstrap([ours, theirs], chance, **options).confidence_interval
    assert chance_of_beating(ours, theirs)[1:] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("seeds", "lead", "said"),
    [
        (4, 99, "too few seeds to tell"),
        (5, 99, "better"),
        (5, -99, "worse"),
        (5, 0.5, "no clear difference"),
    ],
)
def test_a_verdict_needs_five_seeds_and_a_clear_lead(seeds, lead, said):
    theirs = np.arange(float(seeds))
    assert verdict(chance_of_beating(theirs + lead, theirs), seeds) == said

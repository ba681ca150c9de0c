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


@pytest.mark.parametrize("seeds", [3, 4])
def test_few_seeds_get_students_interval_which_holds_the_truth_19_times_in_20(seeds):
    """Their range, which is what a bootstrap gives, holds it only 75% and 87.5% of the time."""
    experiments = np.random.default_rng(0).normal(7, 2, (seeds, 20_000))
    value, low, high = estimate_iqm(experiments)
    assert np.mean((low < 7) & (high > 7)) == pytest.approx(0.95, abs=0.005)
    assert ((low <= value) & (value <= high)).all()
    expected = stats.ttest_1samp(experiments, 0).confidence_interval()
    np.testing.assert_allclose([low, high], expected, atol=1e-6)


def test_there_is_no_interval_where_it_would_claim_too_much():
    """Three seeds all beat three others of the same kind once in 20 times."""
    assert np.isnan(estimate_iqm(np.array([0.0, 3]))[1:]).all()
    chance, *interval = chance_of_beating(np.array([4.0, 5, 6]), np.array([1.0, 2, 3]))
    assert chance == 1 and np.isnan(interval).all()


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

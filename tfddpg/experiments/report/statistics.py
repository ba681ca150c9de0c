"""Figures that hold up with few seeds (Agarwal et al. 2021)."""

from typing import NamedTuple

import numpy as np

RESAMPLES, LEVEL = 10_000, 0.95
#: With fewer seeds there is no verdict, and a bootstrap's interval would be just their range.
ENOUGH = 5
#: By the number of seeds, the 97.5% quantile of Student's t. Two seeds get no interval.
_STUDENT = {3: 4.30265273, 4: 3.18244631}


class Estimate(NamedTuple):
    """A figure and its interval, which is NaN where there are too few seeds."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Over the first axis, without the lowest and the highest quarter, each rounded down."""
    cut = len(scores) // 4
    mean: np.ndarray = np.sort(scores, axis=0)[cut : len(scores) - cut].mean(axis=0)
    return mean


def _picks(count: int, resamples: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(count, size=(count, resamples))


def _percentiles(value: np.ndarray, resampled: np.ndarray) -> Estimate:
    return Estimate(value, *np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0))


def _without_interval(value: np.ndarray) -> Estimate:
    return Estimate(value, value * np.nan, value * np.nan)


def estimate_iqm(scores: np.ndarray, resamples: int = RESAMPLES) -> Estimate:
    """The interquartile mean of [seeds, ...], with a percentile bootstrap over the seeds.

    Three or four seeds get Student's interval for their mean, which takes scores to be normal.
    """
    value, seeds = interquartile_mean(scores), len(scores)
    if seeds in _STUDENT:
        reach = _STUDENT[seeds] * scores.std(axis=0, ddof=1) / seeds**0.5
        return Estimate(value, scores.mean(axis=0) - reach, scores.mean(axis=0) + reach)
    if seeds < ENOUGH:
        return _without_interval(value)
    picks = _picks(seeds, resamples, np.random.default_rng(0))
    return _percentiles(value, interquartile_mean(scores[picks]))


def chance_of_beating(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """How likely a run of ours is to score above one of theirs. A tie counts half."""
    wins, rng = (np.sign(ours[:, None] - theirs) + 1) / 2, np.random.default_rng(0)
    if min(wins.shape) < ENOUGH:
        return _without_interval(wins.mean())
    rows, columns = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) / n for n in wins.shape)
    return _percentiles(wins.mean(), (rows @ wins * columns).sum(axis=1))


def verdict(chance: Estimate, seeds: int) -> str:
    """What a `chance_of_beating` allows one to say, given the smaller group's size."""
    if seeds < ENOUGH:
        return "too few seeds to tell"
    return "better" if chance.low > 0.5 else "worse" if chance.high < 0.5 else "no clear difference"

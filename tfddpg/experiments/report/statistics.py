"""Figures that hold up with few seeds (Agarwal et al. 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfddpg.ops.student import interval_of_mean

RESAMPLES, LEVEL = 10_000, 0.95
#: With fewer seeds there is no verdict, and a bootstrap's interval would be just their range.
ENOUGH = 5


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
    if 2 < seeds < ENOUGH:
        return Estimate(value, *interval_of_mean(scores))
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


def stratified_iqm(by_task: Sequence[np.ndarray]) -> Estimate:
    """The interquartile mean of all runs, with a bootstrap that draws within each task."""
    value, rng = interquartile_mean(np.concatenate(by_task)), np.random.default_rng(0)
    if min(map(len, by_task)) < 3:
        return _without_interval(value)
    drawn = np.concatenate([own[_picks(len(own), RESAMPLES, rng)] for own in by_task])
    return _percentiles(value, interquartile_mean(drawn))

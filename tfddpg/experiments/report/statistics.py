"""Figures that hold up with few seeds (Agarwal et al. 2021)."""

from typing import NamedTuple

import numpy as np

RESAMPLES, LEVEL = 10_000, 0.95
#: With fewer seeds there is no interval, and with fewer than `ENOUGH` no verdict.
FEWEST, ENOUGH = 3, 5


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


def _estimate(value: np.ndarray, resampled: np.ndarray, seeds: int) -> Estimate:
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    return Estimate(value, *((low, high) if seeds >= FEWEST else (low * np.nan, high * np.nan)))


def estimate_iqm(scores: np.ndarray, resamples: int = RESAMPLES) -> Estimate:
    """The interquartile mean of [seeds, ...], with a percentile bootstrap over the seeds."""
    picks = _picks(len(scores), resamples, np.random.default_rng(0))
    return _estimate(interquartile_mean(scores), interquartile_mean(scores[picks]), len(scores))


def chance_of_beating(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """How likely a run of ours is to score above one of theirs. A tie counts half."""
    wins, rng = (np.sign(ours[:, None] - theirs) + 1) / 2, np.random.default_rng(0)
    rows, columns = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) / n for n in wins.shape)
    return _estimate(wins.mean(), (rows @ wins * columns).sum(axis=1), min(wins.shape))


def verdict(chance: Estimate, seeds: int) -> str:
    """What a `chance_of_beating` allows one to say, given the smaller group's size."""
    if seeds < ENOUGH:
        return "too few seeds to tell"
    return "better" if chance.low > 0.5 else "worse" if chance.high < 0.5 else "no clear difference"

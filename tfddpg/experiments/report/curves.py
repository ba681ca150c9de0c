"""A run's curves as they are drawn, and a group's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfddpg.experiments.report.statistics import Estimate, estimate_iqm

AXES = "steps", "seconds"
#: The most points of a group's curve, and of one run's training curve.
GROUP_POINTS, RUN_POINTS = 60, 200


class Measure(NamedTuple):
    """Something that runs log as they train."""

    tag: str
    name: str
    in_training: bool = False  # logged as each episode ends
    is_rate: bool = False

    def drawn(self, points: np.ndarray) -> np.ndarray:
        """A run's [3, N] points. Training returns are smoothed; a rate is a mean already."""
        if not self.in_training:
            return points
        values = points[2] if self.is_rate else _running_mean(points[2])
        return np.array([*points[:2], values])[:, _spread_out(points[0], RUN_POINTS)]

    def estimate(self, values: np.ndarray, resamples: int) -> Estimate:
        """The interquartile mean of [seeds, ...], whose interval holds only possible values."""
        found = estimate_iqm(values, resamples)
        return Estimate(*(np.clip(x, 0, 1) for x in found)) if self.is_rate else found


RATING = Measure("eval/rating", "rating")
#: A run is scored by the first of these that all runs have.
SCORES = (
    RATING,
    Measure("eval/mean_return", "evaluation return"),
    Measure("reward", "training return", in_training=True),
)
RATES = (
    Measure("eval/success_rate", "evaluation success rate", is_rate=True),
    Measure("rollout/success_rate", "training success rate", in_training=True, is_rate=True),
)
MEASURES = SCORES + RATES
LENGTH = "episode length"
BASELINE_TAGS = "baseline/return", "baseline/lead", "baseline/lead_from", "baseline/share_won"


def total_of(key: str) -> Measure:
    """That of one of the user's keys, in evaluations."""
    return Measure(f"eval_total/{key}", f"{key} in an episode")


def tags_of(key: str) -> list[str]:
    """Those of a key's mean total, its worst, and its share of episodes, in evaluations."""
    if key == LENGTH:
        return ["eval/length", "eval/longest", ""]
    return [f"eval_{name}/{key}" for name in ("total", "worst", "share")]


class Curve(NamedTuple):
    """A group's. It has no points if its runs cover no span in common."""

    x: np.ndarray
    middle: Estimate


def _spread_out(x: np.ndarray, most: int) -> np.ndarray:
    """The places of at most so many values of a rising `x`, of which the last is one."""
    if len(x) <= most:
        return np.arange(len(x))
    places: np.ndarray = np.searchsorted(x, np.linspace(x[0], x[-1], most), side="right") - 1
    return np.unique(places)


def _running_mean(values: np.ndarray) -> np.ndarray:
    """Each value as the mean of the tenth of them that it ends."""
    ends, sums = np.arange(len(values)) + 1, np.r_[0, values.cumsum()]
    starts = np.maximum(ends - max(1, len(ends) // 10), 0)
    means: np.ndarray = (sums[ends] - sums[starts]) / (ends - starts)
    return means


def group_curve(each: Sequence[np.ndarray], axis: int, measure: Measure) -> Curve:
    """From each run's [3, N] points, within the span that all of them cover.

    Its points are the span's ends, and those of the run that was measured least often. The other
    runs are read between their own two nearest points.
    """
    first, last = max(own[axis, 0] for own in each), min(own[axis, -1] for own in each)
    inside = [own[axis, (first <= own[axis]) & (own[axis] <= last)] for own in each]
    x = np.unique([first, *min(inside, key=len), last] if first <= last else [])
    x = x[_spread_out(x, GROUP_POINTS)]
    values = np.array([np.interp(x, own[axis], own[2]) for own in each])
    return Curve(x, measure.estimate(values, 1000))

"""Factors that change over a run."""

from itertools import pairwise
from typing import Any

from tfddpg.core.settings import Schedule
from tfddpg.runtime.backend import tf


def factor_at(schedule: Schedule, step: tf.Tensor | int, total: int) -> Any:
    """A schedule's value after `step` of `total` steps: a float32 tensor, or for an int a float."""
    named = {"constant": ((0, 1.0),), "linear": ((0, 1.0), (total, 0.0))}
    points = named[schedule] if isinstance(schedule, str) else schedule
    if isinstance(step, int):
        for (start, before), (end, after) in pairwise(points):
            if step < end:
                return before + (after - before) / (end - start) * max(step - start, 0)
        return points[-1][1]
    factor, step = tf.constant(points[0][1], tf.float64), tf.cast(step, tf.float64)
    for (start, before), (end, after) in pairwise(points):
        factor += (after - before) * tf.clip_by_value((step - start) / (end - start), 0.0, 1.0)
    return tf.cast(factor, tf.float32)


def discount_between(first: tf.Tensor, last: float, share: tf.Tensor) -> tf.Tensor:
    """The discount whose horizon lies that share of the way from the first's to the last's."""
    near, far = 1 / tf.maximum(1 - first, 1e-6), 1 / max(1 - last, 1e-6)
    return tf.where(share < 1, 1 - 1 / (near + tf.maximum(share, 0.0) * (far - near)), last)


def restrained(factor: tf.Tensor, excess: tf.Tensor) -> tf.Tensor:
    """The next factor on a learning rate whose steps were `excess` times as far as they may be.

    It stays within 0.01 and 1, and falls faster than it rises.
    """
    change = tf.clip_by_value(tf.maximum(excess, 1e-6) ** -0.25, 2 / 3, 1.1)
    return tf.clip_by_value(factor * change, 0.01, 1.0)

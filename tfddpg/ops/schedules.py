"""Factors that change over a run."""

from itertools import pairwise

from tfddpg.core.settings import Schedule
from tfddpg.ops.backend import tf


def factor_at(schedule: Schedule, step: tf.Tensor, total: int) -> tf.Tensor:
    """A schedule's float32 value after `step` of `total` environment steps."""
    named = {"constant": ((0, 1.0),), "linear": ((0, 1.0), (total, 0.0))}
    points = named[schedule] if isinstance(schedule, str) else schedule
    factor, step = tf.constant(points[0][1], tf.float64), tf.cast(step, tf.float64)
    for (start, before), (end, after) in pairwise(points):
        factor += (after - before) * tf.clip_by_value((step - start) / (end - start), 0.0, 1.0)
    return tf.cast(factor, tf.float32)

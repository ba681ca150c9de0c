"""The episodes of a whole rollout, summed on the device. Little of that comes to the host."""

from typing import NamedTuple

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.runtime.backend import tf
from tfddpg.runtime.loops import unroll


class Ended(NamedTuple):
    """The episodes that ended within T steps. Each has C running sums and L last values."""

    number: np.ndarray
    sums: np.ndarray  # [C + L] over all of them
    most: np.ndarray  # [C + L] likewise
    #: The last of them, in the order of the environments: [K, C + L], and which rows are real.
    rows: np.ndarray
    flags: np.ndarray


def _last(flags: tf.Tensor, rows: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """So many of [N, ...] flags and rows, among which are the last that have any flag set."""
    if count >= flags.shape[0]:
        return flags, rows
    places = tf.range(1, flags.shape[0] + 1, dtype=tf.float32)
    is_set = tf.reduce_any(tf.reshape(flags, [flags.shape[0], -1]), axis=1)
    chosen = tf.math.top_k(tf.where(is_set, places, -places), count).indices[::-1]
    return tf.gather(flags, chosen), tf.gather(rows, chosen)


def tally(
    running: tf.Tensor, amounts: tf.Tensor, last: tf.Tensor, ended: tf.Tensor, kept: int
) -> tuple[tf.Tensor, Ended]:
    """The [B, C] sums of the episodes that go on, and those that have `Ended`.

    Args:
        amounts: [T, B, C] what each step adds.
        last: [T, B, L] numbers that count only at an episode's last step.
        ended: [T, B] bool.
        kept: K.
    """

    def step(carry: tuple[tf.Tensor, tf.Tensor]) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
        time, before = carry
        sums = before + tf.cast(tf.gather(amounts, time), tf.float64)
        return (time + 1, tf.where(tf.gather(ended, time)[:, None], 0 * sums, sums)), sums

    (_, running), sums = unroll(step, (tf.constant(0), running), ended.shape[0])
    rows = tf.concat([sums, tf.cast(last, tf.float64)], axis=-1)
    rows = tf.where(ended[..., None], rows, tf.zeros_like(rows))
    flags, some = _last(tf.transpose(ended), tf.transpose(rows, [1, 0, 2]), kept)
    flags, some = _last(tf.reshape(flags, [-1]), tf.reshape(some, [-1, rows.shape[-1]]), kept)
    number = tf.reduce_sum(tf.cast(ended, tf.int32))
    return running, Ended(
        number, tf.reduce_sum(rows, (0, 1)), tf.reduce_max(rows, (0, 1)), some, flags
    )


def first_bad_costs(costs: Arrays) -> Arrays:
    """For each key, [1] cost that is missing, negative or not finite, if any is."""

    def worst(cost: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(cost, [-1])
        return tf.gather(flat, [tf.argmin(tf.cast((flat >= 0) & (flat < np.inf), tf.int32))])

    return {key: worst(cost) for key, cost in costs.items()}

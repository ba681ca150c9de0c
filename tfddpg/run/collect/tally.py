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
    #: For each of the last K environments in which any ended, whether one did at each step, and
    #: what it had: [K, T] and [K, T, C + L].
    flags: np.ndarray
    rows: np.ndarray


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
    places = tf.range(1, ended.shape[1] + 1, dtype=tf.float32)
    envs = tf.math.top_k(tf.where(tf.reduce_any(ended, axis=0), places, -places), kept).indices[
        ::-1
    ]
    return running, Ended(
        tf.reduce_sum(tf.cast(ended, tf.int32)),
        tf.reduce_sum(rows, axis=(0, 1)),
        tf.reduce_max(rows, axis=(0, 1)),
        tf.transpose(tf.gather(ended, envs, axis=1)),
        tf.transpose(tf.gather(rows, envs, axis=1), [1, 0, 2]),
    )


def first_bad_costs(costs: Arrays) -> Arrays:
    """For each key, [1] cost that is missing, negative or not finite, if any is."""

    def worst(cost: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(cost, [-1])
        return tf.gather(flat, [tf.argmin(tf.cast((flat >= 0) & (flat < np.inf), tf.int32))])

    return {key: worst(cost) for key, cost in costs.items()}

"""Cutting a rollout into sequences, and dealing those into minibatches. In the graph."""

from typing import TypeVar

from tfddpg.runtime.backend import tf

T = TypeVar("T")


def as_sequences(steps: tf.Tensor, length: int) -> tf.Tensor:
    """[T, B, ...] as [length, T / length * B, ...]: each column is consecutive steps of one env.

    Where `length` does not divide T, the last sequences are filled up with zeros.
    """
    if missing := -steps.shape[0] % length:
        steps = tf.concat([steps, tf.zeros([missing, *steps.shape[1:]], steps.dtype)], axis=0)
    time, envs, *rest = steps.shape
    if length > 1:
        steps = tf.reshape(steps, [time // length, length, envs, *rest])
        steps = tf.transpose(steps, [1, 0, *range(2, 3 + len(rest))])
    return tf.reshape(steps, [length, time // length * envs, *rest])


def as_rows(steps: T) -> T:
    """[T, B, ...] as [T * B, ...], for a tensor or for each in a dict or tuple of them."""
    rows: T = tf.nest.map_structure(
        lambda x: tf.reshape(x, [x.shape[0] * x.shape[1], *x.shape[2:]]), steps
    )
    return rows


class Minibatches:
    """The numbers of the sequences that the [N] mask `real` marks, once in each epoch, shuffled.

    Attributes:
        count: How many minibatches there are, as a tensor.
    """

    def __init__(self, real: tf.Tensor, size: int, epochs: int, key: tf.Tensor) -> None:
        total, last = real.shape[0], 2**31 - 1
        # Sorting one array whose low bits are the numbers is several times faster than an argsort.
        noise = tf.minimum(
            tf.random.stateless_uniform([epochs, total], key, 0, 2**31, tf.int64), last - 1
        )
        order = tf.sort(tf.where(real, noise, last) * 2**32 + tf.range(total, dtype=tf.int64), 1)
        found = tf.reduce_sum(tf.cast(real, tf.int32))
        order = tf.where(tf.range(total) < found, tf.cast(order % 2**32, tf.int32), -1)
        padded = tf.pad(order, [[0, 0], [0, -total % size]], constant_values=-1)
        self._numbers, self._room = tf.reshape(padded, [-1, size]), -(-total // size)
        self._per_epoch = tf.maximum((found + size - 1) // size, 1)
        self.count = epochs * self._per_epoch

    def __getitem__(self, place: tf.Tensor) -> tf.Tensor:
        """[size] numbers. An epoch's last minibatch is filled up with -1."""
        epoch, within = place // self._per_epoch, place % self._per_epoch
        return tf.gather(self._numbers, epoch * self._room + within)


def last_valid(states: tf.Tensor, valid: tf.Tensor, before: tf.Tensor) -> tf.Tensor:
    """The row of [T, B, ...] `states` after each column's last `valid` step, or else `before`."""
    counted = tf.cast(valid, tf.int32) * tf.range(1, valid.shape[0] + 1)[:, None]
    places = tf.stack([tf.reduce_max(counted, axis=0), tf.range(valid.shape[1])], axis=1)
    return tf.gather_nd(tf.concat([before[None], states], axis=0), places)

"""Cutting a rollout into sequences, and dealing those into minibatches. In the graph."""

from tfddpg.ops.backend import tf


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


def as_rows(steps: tf.Tensor) -> tf.Tensor:
    """[T, B, ...] as [T * B, ...]."""
    time, envs, *rest = steps.shape
    return tf.reshape(steps, [time * envs, *rest])


def deal(count: int, size: int, epochs: int, key: tf.Tensor) -> tf.Tensor:
    """[minibatches, size] numbers below `count`, each once in every epoch, in a random order.

    Where `size` does not divide `count`, an epoch's last minibatch is filled up with -1.
    """
    # Sorting one array whose low bits are the numbers is several times faster than an argsort.
    noise = tf.random.stateless_uniform([epochs, count], key, 0, 2**31, tf.int64)
    order = tf.sort(noise * 2**32 + tf.range(count, dtype=tf.int64), axis=1) % 2**32
    padded = tf.pad(tf.cast(order, tf.int32), [[0, 0], [0, -count % size]], constant_values=-1)
    return tf.reshape(padded, [-1, size])

"""Keys for TensorFlow's stateless random operations."""

from tfddpg.core.seeding import derive
from tfddpg.ops.backend import tf


def key(seed: int, stream: str, counter: tf.Tensor) -> tf.Tensor:
    """A [2] int64 key from the run's seed, a stream name and an int64 counter.

    Both halves carry the stream, because XLA keeps only the low 32 bits of each.
    """
    base = derive(seed, stream)
    return tf.stack([tf.constant(base >> 32, tf.int64), counter + (base & 0x7FFFFFFF)])


def normal(seed: int, stream: str, counter: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """Standard normal numbers under that key."""
    return tf.random.stateless_normal(shape, key(seed, stream, counter))

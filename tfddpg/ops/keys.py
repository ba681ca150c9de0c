"""Random numbers in the graph: keys for stateless operations, and a stream per environment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfddpg.core.seeding import current_shard, derive
from tfddpg.runtime.backend import tf


def key(seed: int, stream: str, counter: tf.Tensor) -> tf.Tensor:
    """A [2] int64 key from the run's seed, a stream name and an int64 counter.

    Both halves carry the stream, because XLA keeps only the low 32 bits of each.
    """
    base = derive(seed, stream)
    return tf.stack([tf.constant(base >> 32, tf.int64), counter + (base & 0x7FFFFFFF)])


def normal(seed: int, stream: str, counter: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
    """Standard normal numbers under that key."""
    return tf.random.stateless_normal(shape, key(seed, stream, counter))


_GOLDEN = 0x9E3779B97F4A7C15


def _bits(value: Any) -> tf.Tensor:
    return tf.constant(value, tf.uint64)


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """The output function of SplitMix64 (Steele et al. 2014)."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, _bits(shift)))
        bits *= _bits(factor)
    return bits


class Key:
    """Random numbers for a batch of environments, with a stream of its own for each.

    Every call of a method gives new numbers, of shape [size, *shape]. Inside a `tf.while_loop` a
    call is traced only once, so draw from `key.fold(i)` there.

    Attributes:
        size: The number of environments.
    """

    def __init__(self, bits: tf.Tensor) -> None:
        self._bits, self._drawn = bits, 0
        self.size: int = bits.shape[0]

    @staticmethod
    def of(seed: int, stream: str, envs: int | Sequence[int]) -> "Key":
        """The key of these environments, or of the first so many."""
        numbers = range(envs) if isinstance(envs, int) else envs
        shard = current_shard.get()
        whole = range(numbers[0], numbers[0] + shard.batch_size) if shard else numbers
        own = Key(_bits([derive(seed, stream, index) for index in whole]))
        return own.rows(shard.start + tf.range(len(numbers))) if shard else own

    def fold(self, counter: tf.Tensor | int) -> "Key":
        """An unrelated key for each value of a counter, which is one number or [size]."""
        return Key(_mix(self._bits + _mix(tf.cast(counter, tf.uint64) + _bits(1))))

    def rows(self, places: tf.Tensor) -> "Key":
        """The key of the environments at these places."""
        return Key(tf.gather(self._bits, places))

    def _draw(self, shape: Sequence[int], bits: int) -> tf.Tensor:
        places = self._drawn + 1 + np.arange(math.prod(shape), dtype=np.uint64)
        self._drawn += len(places)
        drawn = _mix(self._bits[:, None] + _bits(places * np.uint64(_GOLDEN)))
        return tf.reshape(tf.bitwise.right_shift(drawn, _bits(64 - bits)), [self.size, *shape])

    def bits(self) -> tf.Tensor:
        """[size, 2] uint32, which is the form of JAX's keys."""
        return tf.cast(self._draw([2], 32), tf.uint32)

    def uniform(self, shape: Sequence[int] = (), low: Any = 0.0, high: Any = 1.0) -> tf.Tensor:
        """Float32 numbers between `low` and `high`, which broadcast against `shape`."""
        unit = (tf.cast(tf.cast(self._draw(shape, 23), tf.int32), tf.float32) + 0.5) * 2.0**-23
        low, high = tf.cast(low, tf.float32), tf.cast(high, tf.float32)
        return low + (high - low) * unit

    def normal(self, shape: Sequence[int] = ()) -> tf.Tensor:
        """Standard normal float32 numbers."""
        return math.sqrt(2) * tf.math.erfinv(self.uniform(shape, -1.0, 1.0))

    def gumbel(self, shape: Sequence[int] = ()) -> tf.Tensor:
        """Standard Gumbel numbers. The argmax of logits plus these is a draw from the softmax."""
        return -tf.math.log(-tf.math.log(self.uniform(shape)))

    def log_gamma(self, shape: Sequence[int], alpha: float) -> tf.Tensor:
        """Logarithms of Gamma(alpha) numbers (Marsaglia & Tsang 2000). Their softmax is Dirichlet.

        Each has six tries, of which one is accepted but for about one time in 10^8.
        """
        d = alpha + 2 / 3
        result = tf.zeros([self.size, *shape])
        normals, uniforms = (
            tf.unstack(x([6, *shape]), axis=1) for x in (self.normal, self.uniform)
        )
        for normal, uniform in zip(normals, uniforms, strict=True):
            cube = tf.maximum(1 + normal / math.sqrt(9 * d), 1e-10) ** 3
            bound = 0.5 * tf.square(normal) + d * (1 - cube + tf.math.log(cube))
            result = tf.where(tf.math.log(uniform) < bound, tf.math.log(d * cube), result)
        return result + tf.math.log(self.uniform(shape)) / alpha

    def integers(self, shape: Sequence[int], low: int, high: int) -> tf.Tensor:
        """Int64 numbers from `low` up to but not including `high`."""
        return low + tf.cast(self._draw(shape, 62), tf.int64) % (high - low)

"""The operations of `HostOps`, in the graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from tfddpg.ops.host_arrays import Array, HostOps, T
from tfddpg.runtime.backend import tf

_export_rows: ContextVar[Array] = ContextVar("export_rows", default=None)


@contextmanager
def for_export(rows: Array = 1) -> Iterator[None]:
    """Build graphs for a batch of so many rows, with no gradient and no float64."""
    token = _export_rows.set(rows)
    try:
        yield
    finally:
        _export_rows.reset(token)


def is_export() -> bool:
    """Whether the graph is being built inside `for_export`."""
    return _export_rows.get() is not None


def runtime_noise(kind: str, size: int) -> tf.Tensor:
    """An export's [rows, size] normal, gumbel or uniform numbers, which its runtime draws."""
    shape = [_export_rows.get(), size]
    if kind == "normal":
        return tf.random.normal(shape)
    unit = tf.clip_by_value(tf.random.uniform(shape), 2.0**-24, 1 - 2.0**-24)
    return 2 * unit - 1 if kind == "uniform" else -tf.math.log(-tf.math.log(unit))


def reshape(x: tf.Tensor, shape: Sequence[int | None]) -> tf.Tensor:
    """`tf.reshape`, where one length may be None, as that of an export's batch is."""
    return tf.reshape(x, [-1 if length is None else length for length in shape])


class GraphOps(HostOps):
    """TensorFlow."""

    tanh = staticmethod(tf.tanh)
    exp = staticmethod(tf.exp)
    where = staticmethod(tf.where)
    rint = staticmethod(tf.round)

    def clip(self, x: Array, low: Array, high: Array) -> Array:
        return tf.minimum(tf.maximum(x, low), high)

    def cast(self, x: Array, dtype: str) -> Array:
        return tf.cast(x, "float32" if dtype == "float64" and is_export() else dtype)

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        return tf.transpose(x, axes)

    def matmul(self, x: Array, matrix: np.ndarray) -> Array:
        rows = tf.matmul(tf.reshape(x, [-1, len(matrix)]), matrix)
        return reshape(rows, [*x.shape[:-1], matrix.shape[1]])

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return reshape(x, shape)

    def concat(self, parts: Sequence[Array], axis: int = -1) -> Array:
        return parts[0] if len(parts) == 1 else tf.concat(parts, axis=axis)

    def take(self, x: Array, places: np.ndarray, axis: int = -1) -> Array:
        return tf.gather(x, places, axis=axis)

    def argmax(self, x: Array) -> Array:
        return tf.argmax(x, axis=-1)

    def sum(self, x: Array, axis: int) -> Array:
        return tf.reduce_sum(x, axis=axis)

    def equal(self, x: Array, y: Array) -> Array:
        return tf.equal(x, y)

    def cond(self, condition: Array, if_true: Callable[[], T], if_false: Callable[[], T]) -> T:
        result: T = tf.cond(condition, if_true, if_false)
        return result


def select(mask: tf.Tensor, chosen: T, other: T) -> T:
    """Rows of `chosen` where the [B] `mask` is true, and of `other` elsewhere, however nested."""

    def rows(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        if a.dtype == tf.uint8:  # LiteRT cannot choose among bytes
            return tf.cast(rows(tf.cast(a, tf.int32), tf.cast(b, tf.int32)), tf.uint8)
        return tf.where(tf.reshape(mask, [-1, *[1] * (a.shape.rank - 1)]), a, b)

    result: T = tf.nest.map_structure(rows, chosen, other)
    return result

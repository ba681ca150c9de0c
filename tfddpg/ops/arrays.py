"""The few array operations that acting needs, under the same names for NumPy and TensorFlow.

Preprocessing and the choice of an action are written once against these. They then run on the
host beside a Python environment, and in the graph beside a TensorFlow one.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

#: A NumPy array or a tensor.
Array = Any
T = TypeVar("T")


class HostOps:
    """NumPy. Operations that take no axis work on the last one."""

    tanh: Any = staticmethod(np.tanh)
    exp: Any = staticmethod(np.exp)
    where: Any = staticmethod(np.where)
    rint: Any = staticmethod(np.rint)

    def clip(self, x: Array, low: Array, high: Array) -> Array:
        return np.minimum(np.maximum(x, low), high)

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype, copy=False)

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        return x.transpose(axes)

    def matmul(self, x: Array, matrix: np.ndarray) -> Array:
        return x @ matrix

    def reshape(self, x: Array, shape: Sequence[int]) -> Array:
        return x.reshape(shape)

    def concat(self, parts: Sequence[Array], axis: int = -1) -> Array:
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)

    def take(self, x: Array, places: np.ndarray, axis: int = -1) -> Array:
        return x.take(places, axis)

    def argmax(self, x: Array) -> Array:
        return x.argmax(axis=-1)

    def sum(self, x: Array, axis: int) -> Array:
        return x.sum(axis=axis)

    def equal(self, x: Array, y: Array) -> Array:
        return x == y

    def cond(self, condition: Array, if_true: Callable[[], T], if_false: Callable[[], T]) -> T:
        return if_true() if condition else if_false()


HOST = HostOps()


def ops_for(x: Array) -> HostOps:
    """The operations that suit an array or a tensor."""
    return HOST if isinstance(x, np.ndarray) else _graph_ops()


@cache
def _graph_ops() -> HostOps:
    from tfddpg.ops.graph_arrays import GraphOps  # settings are checked without TensorFlow

    return GraphOps()

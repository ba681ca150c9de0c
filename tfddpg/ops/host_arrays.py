"""The array operations that acting needs, in NumPy."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

#: A NumPy array or a tensor.
Array = Any
T = TypeVar("T")
#: The most multiplications for which OpenBLAS wakes no thread.
_UNTHREADED = 2**18
_limiting = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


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
        if x.size * matrix.shape[-1] <= _UNTHREADED:
            return x @ matrix
        with _limiting, _blas().limit(limits=1):  # its idle threads would spin against XLA's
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

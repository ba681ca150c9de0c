"""An XLA-compiled function from NumPy arrays to NumPy arrays, with little cost per call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.ops.backend import tf

try:
    from tensorflow.python.eager.context import context as _eager_context
except ImportError:  # a private module: without it, calls take the public route
    _eager_context = None


class Compiled:
    """Wraps a function of tensors that returns a list of tensors.

    It is traced once for each set of argument shapes. Calls go straight to TensorFlow's runtime,
    past the argument binding of `tf.function`, which costs as much as a small update.
    """

    def __init__(self, function: Callable[..., Sequence[tf.Tensor]], name: str) -> None:
        def named(*tensors: tf.Tensor) -> list[tf.Tensor]:
            return list(function(*tensors))

        named.__name__ = name
        self.function = tf.function(named, jit_compile=True, autograph=False)
        self._calls: dict[tuple[Any, ...], Callable[[list[tf.Tensor]], Any]] = {}

    @property
    def traces(self) -> int:
        """How many times the function has been traced."""
        return len(self._calls)

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        tensors = [tf.constant(array) for array in arrays]
        signature = tuple([(array.shape, array.dtype) for array in arrays])
        call = self._calls.get(signature)
        if call is None:
            call = self._calls[signature] = _direct(self.function.get_concrete_function(*tensors))
        return [tensor.numpy() for tensor in call(tensors) or ()]


def _direct(concrete: Any) -> Callable[[list[tf.Tensor]], Any]:
    context = _eager_context() if _eager_context else None
    if context is None or not hasattr(context, "call_function") or not concrete.outputs:
        return lambda tensors: concrete(*tensors)
    concrete.add_to_graph()
    name, captured, outputs = concrete.name, concrete.captured_inputs, len(concrete.outputs)
    return lambda tensors: context.call_function(name, tensors + captured, outputs)


def repeat(count: tf.Tensor | int, body: Callable[[], tf.Tensor], zero: tf.Tensor) -> tf.Tensor:
    """Run `body` `count` times inside the graph, and sum what it returns."""
    _, total = tf.while_loop(
        lambda done, _: done < count,
        lambda done, total: (done + 1, total + body()),
        (tf.constant(0), zero),
    )
    return total

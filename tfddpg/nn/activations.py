"""Activation functions, for NumPy arrays and for tensors."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tfddpg.ops.arrays import Array
from tfddpg.runtime.backend import tf

LEAK = 0.01  # PyTorch's


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _gelu(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def _softplus(x: Array) -> Array:
    return np.logaddexp(np.float32(0), x)


#: By name, the function in NumPy and in the graph. GELU is in its tanh form.
ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "relu": (lambda x: np.maximum(x, 0), tf.nn.relu),
    "tanh": (np.tanh, tf.tanh),
    "elu": (lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))), tf.nn.elu),
    "leaky_relu": (lambda x: np.maximum(x, LEAK * x), partial(tf.nn.leaky_relu, alpha=LEAK)),
    "gelu": (_gelu, partial(tf.nn.gelu, approximate=True)),
    "silu": (lambda x: x * _sigmoid(x), lambda x: x * tf.sigmoid(x)),
    "mish": (lambda x: x * np.tanh(_softplus(x)), lambda x: x * tf.tanh(tf.nn.softplus(x))),
    "sigmoid": (_sigmoid, tf.sigmoid),
}


def activate(name: str, x: Array) -> Array:
    """Apply the function of that name."""
    on_host, in_graph = ACTIVATIONS[name]
    return on_host(x) if isinstance(x, np.ndarray) else in_graph(x)

"""What XLA fuses: pieces of a plain graph, and not what should be worked out once.

On a CPU, oneDNN's convolutions are faster than XLA's, so an update that convolves is a plain graph.
Its element-wise work, which XLA does in one pass over memory, is marked with `fused`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tfddpg.runtime.backend import tf
from tfddpg.runtime.programs import FUSED

try:
    from tensorflow.compiler.tf2xla.python.xla import optimization_barrier as _barrier
except ImportError:  # a private module: without it, `in_memory` changes nothing
    _barrier = None

_plain = ContextVar("plain", default=False)


def in_plain_graph() -> bool:
    """Whether what is being traced will run one operation at a time."""
    return _plain.get()


@contextmanager
def tracing(*, plain: bool) -> Iterator[None]:
    """Say which kind of graph is traced inside."""
    token = _plain.set(plain)
    try:
        yield
    finally:
        _plain.reset(token)


def in_memory(x: tf.Tensor) -> tf.Tensor:
    """`x`, which XLA must write out and may not fold into what reads it. It has no gradient."""
    if _barrier is None or tf.executing_eagerly() or in_plain_graph():
        return x
    return tf.reshape(_barrier(tf.reshape(x, [-1]))[0], x.shape)


def fused(function: Callable[[], Any], wanted: bool = True) -> Any:
    """What the function gives. In a plain graph it runs as a compiled program of its own."""
    if not (wanted and in_plain_graph()):
        return function()
    with tracing(plain=False):
        return _program(function)()


def side_by_side(function: Callable[[tf.Tensor], Any], arguments: Iterable[int]) -> list[Any]:
    """What the function gives for each, by calls of one compiled program from a plain graph.

    TensorFlow runs those on all cores at once, so they must not write to a variable.
    """
    with tracing(plain=False):
        program = _program(function).get_concrete_function(tf.TensorSpec([], tf.int32))
    return [program(tf.constant(x)) for x in arguments]


def _program(function: Callable[..., Any]) -> Any:
    def piece(*arguments: tf.Tensor) -> Any:
        return function(*arguments)

    piece.__name__ = FUSED
    return tf.function(piece, jit_compile=True, autograph=False)

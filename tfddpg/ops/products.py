"""Matrix products in bfloat16, for the dense layers of training under `mixed_precision`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import cpu_has_bfloat16, on_accelerator
from tfddpg.runtime.fusion import in_memory, in_plain_graph

#: With fewer rows, inputs or outputs than this, a dense layer is slower in bfloat16.
SMALLEST_ROUNDED = 96
_rounding = ContextVar("rounding", default=False)


@contextmanager
def mixed_precision(wanted: bool) -> Iterator[None]:
    """Let `matmul` round inside, if the device gains by it. XLA must compile what is traced."""
    token = _rounding.set(wanted and (on_accelerator() or cpu_has_bfloat16()))
    try:
        yield
    finally:
        _rounding.reset(token)


def matmul(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """[..., B, I] times [..., I, O]."""
    rounds = _rounding.get() and not in_plain_graph()
    if rounds and min(x.shape[-2] or 0, *kernel.shape[-2:]) >= SMALLEST_ROUNDED:
        return tf.custom_gradient(_in_bfloat16)(x, kernel)
    return tf.matmul(x, kernel)


def _in_bfloat16(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
    """The factors are rounded, here and in the gradient, and the sums are float32."""
    x, kernel = tf.cast(x, tf.bfloat16), tf.cast(kernel, tf.bfloat16)

    def times(left: tf.Tensor, right: tf.Tensor, transpose: bool = False) -> tf.Tensor:
        return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=tf.float32, adj_y=transpose)

    def gradients(above: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        above = tf.cast(above, tf.bfloat16)
        # On a CPU, XLA multiplies by a transposed left side in float32, at half the speed.
        across = in_memory(tf.linalg.matrix_transpose(x))
        return times(above, kernel, transpose=True), times(across, above)

    return times(x, kernel), gradients

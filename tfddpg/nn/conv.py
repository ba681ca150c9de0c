"""A convolutional layer."""

from tfddpg.nn.weights import Param, Scope, constant, uniform
from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import cpu_has_bfloat16, on_accelerator
from tfddpg.runtime.fusion import in_plain_graph


def _folded(kernel: tf.Tensor, stride: int) -> tf.Tensor:
    """The kernel that does the same with a stride of 1, once `stride` x `stride` pixels are one.

    XLA runs that faster on a CPU.
    """
    side = kernel.shape[0] // stride
    blocks = tf.transpose(tf.reshape(kernel, [side, stride, side, -1]), [0, 2, 1, 3])
    return tf.reshape(blocks, [side, side, -1, kernel.shape[-1]])


class Conv:
    """A square convolution with ReLU over [B, H, W, C], started as in He et al. (2015).

    `layer` is the filters, the kernel and the stride. bfloat16, which `mixed` asks for, has the
    range of float32, so the loss needs no scaling. On a CPU only oneDNN gains by it, and so only
    updates use it.
    """

    def __init__(
        self, scope: Scope, channels: int, layer: tuple[int, int, int], padding: str, mixed: bool
    ) -> None:
        filters, kernel, stride = layer
        self._mixed, self._on_host = mixed, not on_accelerator()
        start = uniform((6 / (kernel * kernel * channels)) ** 0.5)
        self._read = scope.declare(
            {
                "kernel": Param((kernel, kernel, channels, filters), start),
                "bias": Param((filters,), constant(0.0)),
            }
        )
        self._stride, self._padding = stride, padding.upper()
        self._may_fold = stride > 1 and padding == "valid" and self._on_host

    def linear(self, x: tf.Tensor) -> tf.Tensor:
        """The same without the ReLU."""
        weights, plain = self._read(), in_plain_graph()
        halves = self._mixed and (not self._on_host or (plain and cpu_has_bfloat16()))
        dtype = tf.bfloat16 if halves else tf.float32
        x, kernel = tf.cast(x, dtype), tf.cast(weights["kernel"], dtype)
        stride, sides = self._stride, (kernel.shape[0], *x.shape[1:3])
        if self._may_fold and not plain and not any(side % stride for side in sides):
            x, kernel, stride = tf.nn.space_to_depth(x, stride), _folded(kernel, stride), 1
        product = tf.nn.conv2d(x, kernel, stride, self._padding)
        return tf.nn.bias_add(tf.cast(product, tf.float32), weights["bias"])

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(self.linear(x))

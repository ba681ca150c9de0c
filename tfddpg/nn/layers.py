"""Dense and convolutional layers."""

from collections.abc import Sequence

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.weights import Scope, constant, uniform
from tfddpg.ops.backend import tf

ACTIVATIONS = {"relu": tf.nn.relu, "tanh": tf.tanh}
NORM_EPSILON = 1e-5


def _add_bias(x: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """`x + bias` for [B, N] and [N], written so that the bias's gradient is a matrix product.

    As a sum over the batch, XLA's CPU backend takes longer over it than over the layer itself.
    """
    return x + tf.matmul(tf.ones([tf.shape(x)[0], 1]), bias[None])


class Dense:
    """`x @ kernel + bias`, started as PyTorch starts it unless `bound` is given."""

    def __init__(self, scope: Scope, inputs: int, outputs: int, bound: float | None = None) -> None:
        start = uniform(bound or inputs**-0.5)
        self.kernel = scope.variable("kernel", (inputs, outputs), start)
        self.bias = scope.variable("bias", (outputs,), start)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return _add_bias(tf.matmul(x, self.kernel), self.bias)


class Hidden:
    """A dense layer, an optional layer norm, and the activation."""

    def __init__(self, scope: Scope, inputs: int, outputs: int, settings: NetworkSettings) -> None:
        self.dense = Dense(scope, inputs, outputs)
        self.activation = settings.activation
        self.norm: tuple[tf.Variable, tf.Variable] | None = None
        if settings.layer_norm:
            self.norm = (
                scope.variable("norm_scale", (outputs,), constant(1.0)),
                scope.variable("norm_offset", (outputs,), constant(0.0)),
            )

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        x = self.dense(x)
        if self.norm:
            x -= tf.reduce_mean(x, axis=-1, keepdims=True)
            x *= tf.math.rsqrt(tf.reduce_mean(x * x, axis=-1, keepdims=True) + NORM_EPSILON)
            x = x * self.norm[0] + self.norm[1]
        return ACTIVATIONS[self.activation](x)


class MLP:
    """Hidden layers and a linear output."""

    def __init__(
        self,
        scope: Scope,
        inputs: int,
        widths: Sequence[int],
        outputs: int,
        settings: NetworkSettings,
        output_bound: float | None = None,
    ) -> None:
        sizes = [inputs, *widths]
        self.hidden = [
            Hidden(scope / f"layer{i}", sizes[i], sizes[i + 1], settings)
            for i in range(len(widths))
        ]
        self.output = Dense(scope / "output", sizes[-1], outputs, output_bound)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        for layer in self.hidden:
            x = layer(x)
        return self.output(x)


class Conv:
    """A square convolution with ReLU over [B, H, W, C], started as in He et al. (2015)."""

    def __init__(
        self, scope: Scope, channels: int, filters: int, kernel: int, stride: int, padding: str
    ) -> None:
        start = uniform((6 / (kernel * kernel * channels)) ** 0.5)
        self.kernel = scope.variable("kernel", (kernel, kernel, channels, filters), start)
        self.bias = scope.variable("bias", (filters,), constant(0.0))
        self._stride, self._padding = stride, padding.upper()

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(tf.nn.conv2d(x, self.kernel, self._stride, self._padding) + self.bias)

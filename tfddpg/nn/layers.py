"""Dense and convolutional networks."""

from collections.abc import Mapping, Sequence

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.weights import Param, Scope, Tensors, constant, orthogonal, uniform
from tfddpg.ops.backend import tf
from tfddpg.ops.devices import cpu_has_bfloat16, on_accelerator
from tfddpg.ops.fusion import in_plain_graph

ACTIVATIONS = {"relu": tf.nn.relu, "tanh": tf.tanh}
NORM_EPSILON = 1e-5


def _dense_params(
    name: str, inputs: int, outputs: int, bound: float | None, gain: float | None
) -> dict[str, Param]:
    start = uniform(bound or inputs**-0.5)
    return {
        f"{name}/kernel": Param((inputs, outputs), start if gain is None else orthogonal(gain)),
        f"{name}/bias": Param((outputs,), start if gain is None else constant(0.0)),
    }


def dense(weights: Tensors, name: str, x: tf.Tensor | list[tf.Tensor]) -> tf.Tensor:
    """`x @ kernel + bias`, written so that the bias's gradient is a matrix product too.

    As a sum over the batch, that gradient is several times slower on XLA's CPU backend.

    A list stands for its parts side by side. Each is [P, B, N], or [B, N] if all `P` networks or
    players have it in common, and then it is never copied `P` times. Likewise, parts with fewer
    rows than a later one stand for their rows repeated.
    """
    kernel, bias = weights[f"{name}/kernel"], weights[f"{name}/bias"]
    parts = x if isinstance(x, list) else [x]
    kernels = tf.split(kernel, [p.shape[-1] for p in parts], axis=-2) if parts[1:] else [kernel]
    rows = parts[0].shape[-2] or tf.shape(x)[-2]
    total = _product(
        tf.ones([*(parts[0].shape[:-2] or bias.shape[:-1]), rows, 1]), bias[..., None, :]
    )
    for part, own in zip(parts, kernels, strict=True):
        if parts[1:] and part.shape[-2] > total.shape[-2]:
            total = tf.concat([total] * (part.shape[-2] // total.shape[-2]), axis=-2)
        total = _product(part, own) + total
    return total


def _product(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    if len(x.shape) > len(kernel.shape):
        rows = tf.matmul(tf.reshape(x, [-1, x.shape[-1]]), kernel)
        return tf.reshape(rows, [*x.shape[:-1], kernel.shape[-1]])
    if len(x.shape) < len(kernel.shape):
        return tf.einsum("bi,pio->pbo", x, kernel)
    return tf.matmul(x, kernel)


def standardise(x: tf.Tensor) -> tf.Tensor:
    """Each row with a mean of 0 and a variance of 1."""
    x -= tf.reduce_mean(x, axis=-1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, axis=-1, keepdims=True) + NORM_EPSILON)


class MLP:
    """Hidden layers, each with an optional layer norm, and a linear output unless `outputs` is 0.

    Weights start as PyTorch's do; the output's are within `output_bound` if that is given. With
    `output_gain` they start orthogonal, with that gain for the output and the root of 2 elsewhere.
    With `members`, it is that many networks, run as batched products: [B, N] gives [K, B, outputs].
    `extra` tensors are kept with the layers', for `read` to give.
    """

    def __init__(
        self,
        scope: Scope,
        inputs: int,
        widths: Sequence[int],
        outputs: int,
        settings: NetworkSettings,
        output_bound: float | None = None,
        members: int | None = None,
        *,
        output_gain: float | None = None,
        extra: Mapping[str, Param] | None = None,
    ) -> None:
        self.hidden = [f"layer{i}" for i in range(len(widths))]
        self.activation, self.layer_norm = settings.activation, settings.layer_norm
        self._has_output = outputs > 0
        params = dict(extra or {})
        self.extra = list(params)
        for name, width in zip(self.hidden, widths, strict=True):
            params |= _dense_params(
                name, inputs, width, None, None if output_gain is None else 2**0.5
            )
            if self.layer_norm:
                params[f"{name}/norm_scale"] = Param((width,), constant(1.0))
                params[f"{name}/norm_offset"] = Param((width,), constant(0.0))
            inputs = width
        if outputs:
            params |= _dense_params("output", inputs, outputs, output_bound, output_gain)
        self._members = members
        self.read = (
            (scope / "0").declare(params) if members == 1 else scope.declare(params, members)
        )

    def __call__(self, x: tf.Tensor, first_only: bool = False) -> tf.Tensor:
        weights = self.read()
        if self._members is None:
            return self._forward(weights, x)
        if self._members == 1:
            return self._forward(weights, x)[None]
        if first_only:
            return self._forward({name: tensor[0] for name, tensor in weights.items()}, x)[None]
        return self._forward(weights, tf.stack([x] * self._members))

    def in_detail(self, x: tf.Tensor) -> Tensors:
        """One network's `output`, its last hidden layer as `latent`, and the extra tensors."""
        weights = self.read()
        latent = self._hidden_layers(weights, x)
        extra = {name: weights[name] for name in self.extra}
        return {"output": dense(weights, "output", latent), "latent": latent, **extra}

    def _forward(self, weights: Tensors, x: tf.Tensor) -> tf.Tensor:
        x = self._hidden_layers(weights, x)
        return dense(weights, "output", x) if self._has_output else x

    def _hidden_layers(self, weights: Tensors, x: tf.Tensor) -> tf.Tensor:
        for name in self.hidden:
            x = dense(weights, name, x)
            if self.layer_norm:
                x = standardise(x) * weights[f"{name}/norm_scale"][..., None, :]
                x += weights[f"{name}/norm_offset"][..., None, :]
            x = ACTIVATIONS[self.activation](x)
        return x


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

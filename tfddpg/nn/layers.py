"""Dense networks. Their forward pass takes tensors, or NumPy arrays for quick acting."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.activations import activate
from tfddpg.nn.weights import Param, Scope, Tensors, constant, orthogonal, uniform
from tfddpg.ops.arrays import HOST, Array
from tfddpg.ops.graph_arrays import is_export, reshape
from tfddpg.ops.products import matmul
from tfddpg.runtime.backend import tf

NORM_EPSILON = 1e-5


def _dense_params(
    name: str, inputs: int, outputs: int, bound: float | None, gain: float | None
) -> dict[str, Param]:
    start = uniform(bound or inputs**-0.5)
    return {
        f"{name}/kernel": Param((inputs, outputs), start if gain is None else orthogonal(gain)),
        f"{name}/bias": Param((outputs,), start if gain is None else constant(0.0)),
    }


def dense(weights: Tensors, name: str, x: Array | list[tf.Tensor]) -> Array:
    """`x @ kernel + bias`, written so that the bias's gradient is a matrix product too.

    As a sum over the batch, that gradient is several times slower on XLA's CPU backend.

    A list stands for its parts side by side. Each is [P, B, N], or [B, N] if all `P` networks or
    players have it in common, and then it is never copied `P` times. Likewise, parts with fewer
    rows than a later one stand for their rows repeated.
    """
    kernel, bias = weights[f"{name}/kernel"], weights[f"{name}/bias"]
    if isinstance(kernel, np.ndarray) and isinstance(x, np.ndarray):
        x = HOST.matmul(x, kernel)
        x += bias
        return x
    parts = x if isinstance(x, list) else [x]
    kernels = tf.split(kernel, [p.shape[-1] for p in parts], axis=-2) if parts[1:] else [kernel]
    if parts[0].shape[-2] is None and is_export():
        return sum(map(_product, parts, kernels), bias[..., None, :] if bias.shape[:-1] else bias)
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
        rows = matmul(tf.reshape(x, [-1, x.shape[-1]]), kernel)
        return reshape(rows, [*x.shape[:-1], kernel.shape[-1]])
    if len(x.shape) < len(kernel.shape):
        return tf.einsum("bi,pio->pbo", x, kernel)
    return matmul(x, kernel)


def joined(x: tf.Tensor | list[tf.Tensor]) -> tf.Tensor:
    """The one tensor that a list of parts stands for in `dense`."""
    if not isinstance(x, list):
        return x
    rows = max(part.shape[-2] for part in x)
    players = max((part.shape[0] for part in x if part.shape.rank == 3), default=0)
    parts = [tf.concat([part] * (rows // part.shape[-2]), axis=-2) for part in x]
    if players:
        parts = [tf.broadcast_to(part, [players, *part.shape[-2:]]) for part in parts]
    return tf.concat(parts, axis=-1)


def _row_means(x: np.ndarray) -> Array:
    return np.add.reduce(x, axis=-1, keepdims=True) / x.shape[-1]  # half the cost of `mean`


def standardise(x: Array) -> Array:
    """Each row with a mean of 0 and a variance of 1."""
    if isinstance(x, np.ndarray):
        x = x - _row_means(x)
        return x / np.sqrt(_row_means(x * x) + NORM_EPSILON)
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

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return self.forward(x)["output"]

    def forward(self, x: tf.Tensor, first_only: bool = False) -> Tensors:
        """The `output`, the last hidden layer as `latent`, and the extra tensors.

        Several members take [B, N] or [K, B, N], and all but the first may be left out.
        """
        weights = self.read()
        if self._members is None:
            return self.apply(weights, x)
        if self._members > 1 and not first_only:
            return self.apply(weights, x if x.shape.rank == 3 else tf.stack([x] * self._members))
        if self._members > 1:
            weights = {name: tensor[0] for name, tensor in weights.items()}
        results = self.apply(weights, x[0] if x.shape.rank == 3 else x)
        return {name: tensor[None] for name, tensor in results.items()}

    def apply(self, weights: Tensors, x: Array) -> Tensors:
        """`forward` with given weights, which are NumPy arrays if `x` is one."""
        for name in self.hidden:
            x = dense(weights, name, x)
            if self.layer_norm:
                x = standardise(x) * weights[f"{name}/norm_scale"][..., None, :]
                x += weights[f"{name}/norm_offset"][..., None, :]
            x = activate(self.activation, x)
        results = {"output": dense(weights, "output", x) if self._has_output else x, "latent": x}
        for name in self.extra:
            results[name] = weights[name]
        return results

"""A NumPy copy of a dense network, for acting: a pass costs far less than a TensorFlow call."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.nn.layers import MLP, NORM_EPSILON
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import HOST
from tfddpg.ops.backend import tf
from tfddpg.ops.normalisers import CLIP, Moments

#: A tensor above this size is handed over alone: joining it to others costs more than an output.
LARGE = 8192


def _product(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`x @ kernel`, without waking BLAS's threads for a few rows: they then spin, against XLA's."""
    avoid_blas = len(x) <= 16 and kernel.size > LARGE
    product: np.ndarray = np.einsum("bi,io->bo", x, kernel) if avoid_blas else x.dot(kernel)
    return product


class HostMLP:
    """Computes `mlp.in_detail(moments.standardise(x))` from a snapshot of the weights."""

    def __init__(self, mlp: MLP, moments: Moments | None) -> None:
        self._mlp, self._moments = mlp, moments
        shapes = {name: tuple(tensor.shape) for name, tensor in self._tensors().items()}
        self._large = [name for name, shape in shapes.items() if np.prod(shape) > LARGE]
        small = {name: shape for name, shape in shapes.items() if name not in self._large}
        ends = np.cumsum([np.prod(shape) for shape in small.values()])
        self._flat = np.zeros(ends[-1], np.float32)
        pieces = zip(small.items(), np.split(self._flat, ends[:-1]), strict=True)
        self._views = {name: piece.reshape(shape) for (name, shape), piece in pieces}
        parts = ("kernel", "bias", "norm_scale", "norm_offset")
        self._hidden = [[f"{layer}/{part}" for part in parts] for layer in mlp.hidden]

    def _tensors(self) -> Tensors:
        tensors = self._mlp.read()
        if self._moments:
            tensors["shift"], tensors["scale"] = self._moments.shift_and_scale()
        return tensors

    def snapshot(self, before: tf.Tensor) -> list[tf.Tensor]:
        """One vector, of `before` and the small tensors, and then each large one."""
        tensors = self._tensors()
        small = [tf.reshape(x, [-1]) for name, x in tensors.items() if name not in self._large]
        return [tf.concat([before, *small], axis=0), *[tensors[name] for name in self._large]]

    def load(self, snapshot: Sequence[np.ndarray]) -> np.ndarray:
        """Take over a `snapshot`, and give back its `before`."""
        self._flat[:] = snapshot[0][-len(self._flat) :]
        self._views.update(zip(self._large, snapshot[1:], strict=True))
        return snapshot[0][: -len(self._flat)]

    def __call__(self, x: np.ndarray) -> Arrays:
        views, mlp = self._views, self._mlp
        if self._moments:
            x = HOST.clip((x - views["shift"]) * views["scale"], -CLIP, CLIP)
        for kernel, bias, scale, offset in self._hidden:
            x = _product(x, views[kernel])
            x += views[bias]
            if mlp.layer_norm:
                x -= x.mean(axis=-1, keepdims=True)
                x /= np.sqrt((x * x).mean(axis=-1, keepdims=True) + NORM_EPSILON)
                x = x * views[scale] + views[offset]
            x = np.maximum(x, 0) if mlp.activation == "relu" else np.tanh(x)
        results = {"output": x.dot(views["output/kernel"]) + views["output/bias"], "latent": x}
        for name in mlp.extra:
            results[name] = views[name]
        return results

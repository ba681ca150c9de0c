"""A NumPy copy of a dense network, for acting: a pass costs far less than a TensorFlow call."""

import numpy as np

from tfddpg.core.records import under
from tfddpg.core.spaces import Arrays
from tfddpg.nn.layers import MLP, NORM_EPSILON
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import HOST
from tfddpg.ops.backend import tf
from tfddpg.ops.normalisers import CLIP, Moments


def _product(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`x @ kernel`, without waking BLAS's threads for a few rows: they then spin, against XLA's."""
    avoid_blas = len(x) <= 16 and kernel.size > 8192
    product: np.ndarray = np.einsum("bi,io->bo", x, kernel) if avoid_blas else x.dot(kernel)
    return product


class HostMLP:
    """Computes `mlp.in_detail(moments.standardise(x))` from a flat snapshot of the weights."""

    def __init__(self, mlp: MLP, moments: Moments | None) -> None:
        self._mlp, self._moments = mlp, moments
        shapes = {name: tuple(tensor.shape) for name, tensor in self._tensors().items()}
        ends = np.cumsum([np.prod(shape) for shape in shapes.values()])
        self._flat = np.zeros(ends[-1], np.float32)
        pieces = zip(shapes.items(), np.split(self._flat, ends[:-1]), strict=True)
        self._views = {name: piece.reshape(shape) for (name, shape), piece in pieces}
        self._hidden = [under(name, self._views) for name in mlp.hidden]
        self._extra = {name: self._views[name] for name in mlp.extra}

    def _tensors(self) -> Tensors:
        tensors = self._mlp.read()
        if self._moments:
            tensors["shift"], tensors["scale"] = self._moments.shift_and_scale()
        return tensors

    def snapshot(self) -> tf.Tensor:
        """All that the copy needs as one vector, which an update can return at no extra call."""
        return tf.concat([tf.reshape(tensor, [-1]) for tensor in self._tensors().values()], axis=0)

    def load(self, snapshot: np.ndarray) -> None:
        """Take over a `snapshot`."""
        self._flat[:] = snapshot

    def __call__(self, x: np.ndarray) -> Arrays:
        views = self._views
        if self._moments:
            x = HOST.clip((x - views["shift"]) * views["scale"], -CLIP, CLIP)
        for layer in self._hidden:
            x = _product(x, layer["kernel"]) + layer["bias"]
            if self._mlp.layer_norm:
                x -= x.mean(axis=-1, keepdims=True)
                x /= np.sqrt((x * x).mean(axis=-1, keepdims=True) + NORM_EPSILON)
                x = x * layer["norm_scale"] + layer["norm_offset"]
            x = np.maximum(x, 0) if self._mlp.activation == "relu" else np.tanh(x)
        output = x.dot(views["output/kernel"]) + views["output/bias"]
        return {"output": output, "latent": x, **self._extra}

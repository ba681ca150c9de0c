"""A NumPy copy of a dense network, for acting: a pass costs far less than a TensorFlow call."""

import numpy as np

from tfddpg.nn.layers import MLP, NORM_EPSILON
from tfddpg.ops.backend import tf
from tfddpg.ops.normalisers import CLIP, Moments


class HostMLP:
    """Computes `mlp(moments.standardise(x))` from a flat snapshot of the variables."""

    def __init__(self, mlp: MLP, moments: Moments | None) -> None:
        self._mlp, self._moments = mlp, moments
        shapes = [tuple(tensor.shape) for tensor in self._tensors()]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self._flat = np.zeros(ends[-1], np.float32)
        pieces = np.split(self._flat, ends[:-1])
        self._views = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def _tensors(self) -> list[tf.Tensor]:
        tensors = list(self._moments.shift_and_scale()) if self._moments else []
        for layer in self._mlp.hidden:
            tensors += [layer.dense.kernel, layer.dense.bias, *(layer.norm or ())]
        return [*tensors, self._mlp.output.kernel, self._mlp.output.bias]

    def snapshot(self) -> tf.Tensor:
        """All that the copy needs as one vector, which an update can return at no extra call."""
        return tf.concat([tf.reshape(tensor, [-1]) for tensor in self._tensors()], axis=0)

    def load(self, snapshot: np.ndarray) -> None:
        """Take over a `snapshot`."""
        self._flat[:] = snapshot

    def __call__(self, x: np.ndarray) -> np.ndarray:
        take = iter(self._views).__next__
        if self._moments:
            x = np.clip((x - take()) * take(), -CLIP, CLIP)
        for layer in self._mlp.hidden:
            x = x @ take() + take()
            if layer.norm:
                x -= x.mean(axis=-1, keepdims=True)
                x /= np.sqrt((x * x).mean(axis=-1, keepdims=True) + NORM_EPSILON)
                x = x * take() + take()
            x = np.maximum(x, 0) if layer.activation == "relu" else np.tanh(x)
        output: np.ndarray = x @ take() + take()
        return output

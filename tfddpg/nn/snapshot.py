"""A NumPy copy of a dense network, for acting: a pass costs far less than a TensorFlow call."""

from collections.abc import Sequence

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import HOST
from tfddpg.ops.normalisers import CLIP, RunningMeanStd
from tfddpg.runtime.backend import tf

LARGE = 8192


class Snapshot:
    """Computes `mlp.forward(moments.standardise(x))` from a snapshot of the weights.

    A large tensor is handed over alone, since joining it to others costs more than an output does.
    """

    def __init__(self, mlp: MLP, moments: RunningMeanStd | None) -> None:
        self._mlp, self._moments = mlp, moments
        shapes = {name: tuple(tensor.shape) for name, tensor in self._tensors().items()}
        self._large = [name for name, shape in shapes.items() if np.prod(shape) > LARGE]
        small = {name: shape for name, shape in shapes.items() if name not in self._large}
        ends = np.cumsum([np.prod(shape) for shape in small.values()])
        self._flat = np.zeros(ends[-1], np.float32)
        pieces = zip(small.items(), np.split(self._flat, ends[:-1]), strict=True)
        self._views = {name: piece.reshape(shape) for (name, shape), piece in pieces}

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
        if self._moments:
            x = HOST.clip((x - self._views["shift"]) * self._views["scale"], -CLIP, CLIP)
        return self._mlp.apply(self._views, x)

"""Residual networks (He et al. 2016), of convolutions or of dense layers."""

import math

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.activations import activate
from tfddpg.nn.conv import Conv
from tfddpg.nn.layers import MLP, standardise
from tfddpg.nn.sizes import sizes
from tfddpg.nn.weights import Scope
from tfddpg.runtime.backend import tf

LARGEST_SIDE = 10


class ResNet:
    """A stem of 3x3 convolutions that halves an image until it is a board's size, then the blocks.

    Attributes:
        shape: The [H, W, C] of the result, which it gives flat.
    """

    def __init__(
        self, scope: Scope, shape: tuple[int, ...], filters: int, blocks: int, mixed: bool
    ) -> None:
        height, width, channels = shape
        self._stem: list[Conv] = []
        while not self._stem or max(height, width) > LARGEST_SIDE:
            stride = 2 if max(height, width) > LARGEST_SIDE else 1
            own = scope / f"stem{len(self._stem)}"
            self._stem.append(Conv(own, channels, (filters, 3, stride), "same", mixed))
            height, width, channels = -(-height // stride), -(-width // stride), filters
        layer = filters, 3, 1
        self._blocks = [
            [Conv(scope / f"block{i}/conv{j}", filters, layer, "same", mixed) for j in range(2)]
            for i in range(blocks)
        ]
        self.shape = height, width, filters
        self.size = math.prod(self.shape)
        sizes().set_activations(scope.name, 2 * blocks * self.size)

    def __call__(self, x: tf.Tensor, added: tf.Tensor | None = None) -> tf.Tensor:
        """[B, size] from [B, H, W, C]. A [B, size] tensor may be `added` before the blocks."""
        for conv in self._stem:
            x = conv(x)
        if added is not None:
            x += tf.reshape(added, [-1, *self.shape])
        for first, second in self._blocks:  # damped, since nothing here normalises
            x = tf.nn.relu(x + second.linear(first(x)) / (2 * len(self._blocks)))
        return tf.reshape(x, [-1, self.size])


class ResidualMLP:
    """A linear layer to the `width`, the blocks, and a linear output within `output_bound`."""

    def __init__(
        self,
        scope: Scope,
        inputs: int,
        shape: tuple[int, int],
        outputs: int,
        settings: NetworkSettings,
        output_bound: float | None = None,
    ) -> None:
        (width, blocks), self._activation = shape, settings.activation
        plain = settings.model_copy(update={"layer_norm": False})
        self._first = MLP(scope / "stem", inputs, [], width, plain)
        self._blocks = [
            MLP(scope / f"block{i}", width, [width], width, plain) for i in range(blocks)
        ]
        self._last = MLP(scope / "head", width, [], outputs, plain, output_bound)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        x = self._first(x)
        for block in self._blocks:
            x += block(activate(self._activation, standardise(x)))
        return self._last(activate(self._activation, standardise(x)))

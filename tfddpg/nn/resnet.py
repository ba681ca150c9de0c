"""A tower of residual convolutions (He et al. 2016)."""

import math

from tfddpg.nn.conv import Conv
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

    def __call__(self, x: tf.Tensor, added: tf.Tensor | None = None) -> tf.Tensor:
        """[B, size] from [B, H, W, C]. A [B, size] tensor may be `added` before the blocks."""
        for conv in self._stem:
            x = conv(x)
        if added is not None:
            x += tf.reshape(added, [-1, *self.shape])
        for first, second in self._blocks:  # damped, since nothing here normalises
            x = tf.nn.relu(x + second.linear(first(x)) / (2 * len(self._blocks)))
        return tf.reshape(x, [-1, self.size])

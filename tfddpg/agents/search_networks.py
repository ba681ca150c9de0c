"""The parts of a network that MuZero and AlphaZero have in common."""

from tfddpg.agents.settings.search import SearchConfig
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.resnet import ResidualMLP, ResNet
from tfddpg.nn.weights import Scope, Tensors
from tfddpg.runtime.backend import tf

HEAD_BOUND = 1e-3  # so that the first policy is near uniform, and the first values near 0


def dense_network(
    scope: Scope, inputs: int, outputs: int, config: SearchConfig, bound: float | None = None
) -> MLP | ResidualMLP:
    """One with the layers of `net_arch`, or with `dense_blocks`."""
    if config.built_dense_blocks:
        shape = config.net_arch[0], config.dense_blocks
        return ResidualMLP(scope, inputs, shape, outputs, config, bound)
    return MLP(scope, inputs, config.net_arch, outputs, config, bound)


class BoardEncoder:
    """Residual convolutions over the one image. Any other inputs add planes to it.

    Attributes:
        shape: The [H, W, C] of the features, which it gives flat.
    """

    convolves = True

    def __init__(self, scope: Scope, preprocessor: Preprocessor, config: SearchConfig) -> None:
        ((self._key, self._image),) = preprocessor.images.items()
        channels, *sides = preprocessor.columns[self._key].shape
        blocks = config.filters, config.residual_blocks, config.mixed_precision
        self._tower = ResNet(scope, (*sides, channels), *blocks)
        self.shape, self.size, self._sensors = self._tower.shape, self._tower.size, None
        if preprocessor.vector_size:
            self._sensors = MLP(scope / "sensors", preprocessor.vector_size, [], self.size, config)

    def __call__(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        pixels = tf.cast(tf.transpose(inputs[self._key], [0, 2, 3, 1]), tf.float32)
        pixels = (pixels - self._image.low) / (self._image.high - self._image.low)
        return self._tower(pixels, self._sensors(inputs[VECTOR]) if self._sensors else None)

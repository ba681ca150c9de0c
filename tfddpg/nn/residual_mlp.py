"""A dense network of residual blocks, each with a layer norm before it."""

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.activations import activate
from tfddpg.nn.layers import MLP, standardise
from tfddpg.nn.weights import Scope
from tfddpg.runtime.backend import tf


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

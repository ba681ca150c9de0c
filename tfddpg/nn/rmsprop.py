"""RMSprop, with PyTorch's formula or with TensorFlow 1's."""

import math
from collections.abc import Sequence

from tfddpg.core.records import prefixed
from tfddpg.nn.optimiser import StepRule, clip_scale
from tfddpg.nn.weights import Variables
from tfddpg.runtime.backend import tf

DECAY = 0.99


class RMSprop(StepRule):
    """RMSprop (Tieleman & Hinton 2012) over the named variables of one network.

    With `tf_like` the mean square starts at 1, and `epsilon` is added beneath the root. The first
    steps are then far smaller.
    """

    def __init__(
        self,
        weights: Variables,
        learning_rate: float,
        *,
        max_grad_norm: float | None = None,
        epsilon: float = 1e-5,
        tf_like: bool = False,
    ) -> None:
        super().__init__(weights)
        self._rate, self._max_norm = learning_rate, max_grad_norm
        self._epsilon, self._tf_like = epsilon, tf_like
        squares = {name: block.zeros_like() for name, block in self._blocks.items()}
        self._squares = [block.variable for block in squares.values()]
        for square in self._squares if tf_like else ():
            square.assign(tf.ones_like(square))
        self.variables = prefixed("square", squares)

    def _step(self, gradients: Sequence[tf.Tensor], only: tf.Tensor | None) -> None:
        scale = 1.0 if self._max_norm is None else clip_scale(gradients, self._max_norm)
        rate = math.prod(self.factors, start=self._rate)
        for weight, gradient, square in zip(self.weights, gradients, self._squares, strict=True):
            gradient = scale * gradient
            new = DECAY * square + (1 - DECAY) * gradient * gradient
            root = tf.sqrt(new + self._epsilon) if self._tf_like else tf.sqrt(new) + self._epsilon
            square.assign(new)
            weight.assign_sub(rate * gradient / root)

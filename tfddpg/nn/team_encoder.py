"""Encoders for the players of a group: one that they share, or one each with stacked weights."""

from collections.abc import Callable, Mapping

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.weights import Param, Scope, Tensors
from tfddpg.ops.backend import tf


class _InTurn(Scope):
    """Stacks weights as its scope does, but reads those of one member at a time."""

    def __init__(self, scope: Scope, whose: list[int]) -> None:
        super().__init__(scope.seed, scope.name, scope.blocks, scope.members)
        self._whose = whose

    def declare(
        self, params: Mapping[str, Param], members: int | None = None, trainable: bool = True
    ) -> Callable[[], Tensors]:
        read = super().declare(params, members, trainable)
        return lambda: {name: tensor[self._whose[0]] for name, tensor in read().items()}


class TeamEncoder:
    """Convolutions and Keras models cannot be batched over weights, so members run one by one."""

    def __init__(self, scope: Scope, layout: Preprocessor, settings: NetworkSettings) -> None:
        self._members, self._whose = scope.members, [0]
        self._encoder = Encoder(
            _InTurn(scope, self._whose) if scope.members else scope, layout, settings
        )
        self._shapes = {name: c.shape for name, c in layout.columns.items() if name != LEGAL}
        self.size, self.plain = self._encoder.size, self._encoder.plain
        self.convolves = self._encoder.convolves

    def __call__(self, inputs: Tensors) -> tf.Tensor:
        """[P, B, size] features from a group's inputs, or from a state's, for which P is 1.

        Members that each have an encoder all encode the one state.
        """
        batch = inputs[next(iter(self._shapes))].shape[0]
        own = {n: tf.reshape(inputs[n], [batch, -1, *shape]) for n, shape in self._shapes.items()}
        if self.plain or not self._members:
            rows = {n: tf.reshape(x, [-1, *self._shapes[n]]) for n, x in own.items()}
            return tf.transpose(tf.reshape(self._encoder(rows), [batch, -1, self.size]), [1, 0, 2])
        features = []
        for member in range(self._members):
            self._whose[0] = member
            features.append(self._encoder({n: x[:, member % x.shape[1]] for n, x in own.items()}))
        return tf.stack(features)

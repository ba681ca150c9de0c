"""Encoders for the players of a group: one that they share, or one each with stacked weights."""

import math

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.weights import MemberScope, Scope, Tensors
from tfddpg.runtime.backend import tf


class TeamEncoder:
    """Convolutions and Keras models cannot be batched over weights, so members run one by one."""

    def __init__(
        self, scope: Scope, preprocessor: Preprocessor, settings: NetworkSettings, role: str | None
    ) -> None:
        self._members = MemberScope(scope, scope.members) if scope.members else None
        self._encoder = Encoder(self._members or scope, preprocessor, settings, role)
        self._shapes = {name: c.shape for name, c in preprocessor.columns.items() if name != LEGAL}
        self.size, self.plain = self._encoder.size, self._encoder.plain
        self.convolves = self._encoder.convolves

    def __call__(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        """[P, B, size] features from a group's inputs, or from a state's, for which P is 1.

        Members that each have an encoder all encode the one state.
        """
        name, shape = next(iter(self._shapes.items()))
        players = math.prod(inputs[name].shape[1:]) // math.prod(shape)
        own = {n: tf.reshape(inputs[n], [-1, players, *shape]) for n, shape in self._shapes.items()}
        if self.plain or not self._members:
            rows = {n: tf.reshape(x, [-1, *self._shapes[n]]) for n, x in own.items()}
            features = tf.reshape(self._encoder(rows, training), [-1, players, self.size])
            return tf.transpose(features, [1, 0, 2])
        return tf.stack(
            [
                self._encoder({n: x[:, member % x.shape[1]] for n, x in own.items()}, training)
                for member in self._members.in_turn()
            ]
        )

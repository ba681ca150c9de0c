"""Memory for a policy: dense layers, then a gated recurrent unit (Cho et al. 2014)."""

from collections.abc import Sequence

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.layers import MLP, dense
from tfddpg.nn.weights import Param, Scope, Tensors, constant, orthogonal
from tfddpg.runtime.backend import tf


class GRU:
    """PyTorch's form of the cell. Its state is its output, and is zero as an episode begins."""

    def __init__(
        self,
        scope: Scope,
        inputs: int,
        widths: Sequence[int],
        size: int,
        settings: NetworkSettings,
    ) -> None:
        self.size = size
        self._gates = MLP(scope / "input", inputs, widths, 3 * size, settings, output_gain=1.0)
        self._read = scope.declare(
            {
                "state/kernel": Param((size, 3 * size), orthogonal(1.0)),
                "state/bias": Param((3 * size,), constant(0.0)),
            }
        )

    @staticmethod
    def _cell(weights: Tensors, from_input: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        reset, keep, new = tf.split(from_input, 3, axis=-1)
        own_reset, own_keep, own_new = tf.split(dense(weights, "state", state), 3, axis=-1)
        new = tf.tanh(new + tf.sigmoid(reset + own_reset) * own_new)
        return new + tf.sigmoid(keep + own_keep) * (state - new)

    def step(self, features: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """The [B, size] state after [B, N] features."""
        return self._cell(self._read(), self._gates(features), state)

    def resume(self, features: tf.Tensor, stored: tf.Tensor, follows: tf.Tensor) -> tf.Tensor:
        """The [T * B, size] states after [T * B, N] features, time first.

        Args:
            stored: [T * B, size] states from before each row.
            follows: [T, B] bool. Such a row goes on from the one before, and not from `stored`.
        """
        weights = self._read()
        from_input, stored = (
            tf.reshape(x, [*follows.shape, -1]) for x in (self._gates(features), stored)
        )
        states = tf.scan(
            lambda state, now: self._cell(weights, now[0], tf.where(now[1], state, now[2])),
            (from_input, follows[..., None], stored),
            initializer=stored[0],
        )
        return tf.reshape(states, [-1, self.size])

    def unroll(self, features: tf.Tensor, state: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
        """The [T * B, size] states after [T * B, N] features, time first.

        All arguments and the result may have a first axis of players.

        Args:
            state: [B, size] before the first row.
            first: [T, B] bool. The state is cleared before this step.
        """
        weights = self._read()
        from_input = tf.reshape(self._gates(features), [*first.shape, 3 * self.size])
        carries_on = tf.cast(~first, tf.float32)[..., None]
        time_first = [1, 0, 2, 3] if first.shape.rank == 3 else [0, 1, 2]
        states = tf.scan(
            lambda state, now: self._cell(weights, now[0], now[1] * state),
            (tf.transpose(from_input, time_first), tf.transpose(carries_on, time_first)),
            initializer=state,
        )
        return tf.reshape(tf.transpose(states, time_first), [*first.shape[:-2], -1, self.size])

"""AlphaZero's one network."""

from tfddpg.agents.search_networks import HEAD_BOUND, BoardEncoder, dense_network
from tfddpg.algorithms.alphazero.config import AlphaZeroConfig
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.weights import Scope
from tfddpg.ops.support import Support
from tfddpg.parts import Preprocessor, Tensors, tf


class Network:
    """A policy, and a value for each player: the mover's, and then the following seats'."""

    def __init__(self, preprocessor: Preprocessor, players: int, config: AlphaZeroConfig) -> None:
        scope, self._actions, self._players = (
            Scope(config.seed, "model"),
            preprocessor.options,
            players,
        )
        self._encoder: Encoder | BoardEncoder
        if config.is_residual(len(preprocessor.images)):
            self._encoder = BoardEncoder(scope / "encoder", preprocessor, config)
        else:
            self._encoder = Encoder(
                scope / "encoder", preprocessor, config, config.encoder_role("model")
            )
        outputs = self._actions + players * config.value_bins
        self._torso = dense_network(
            scope / "prediction", self._encoder.size, outputs, config, HEAD_BOUND
        )
        self.support = Support(config.largest_return, config.value_bins, config.grow_value_range)
        self.blocks, self.convolves = scope.blocks, self._encoder.convolves

    def __call__(self, inputs: Tensors, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """The [B, A] logits of the policy, and the [B, P, bins] logits of the values."""
        with tf.name_scope("prediction"):
            output = self._torso(self._encoder(inputs, training))
            logits, values = tf.split(output, [self._actions, -1], axis=1)
            return logits, tf.reshape(values, [-1, self._players, values.shape[1] // self._players])

"""TQC's critics."""

from tfddpg.algorithms.tqc.config import TQCConfig
from tfddpg.parts import Preprocessor, QFunction, tf


class QuantileCritics(QFunction):
    """N critics on one encoder, which each give M quantiles of the return."""

    def __init__(self, preprocessor: Preprocessor, actions: int, config: TQCConfig) -> None:
        super().__init__(preprocessor, actions, config, config.n_critics, False, config.n_quantiles)

    def quantiles(
        self, features: tf.Tensor, action: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """[N, B, M]."""
        with tf.name_scope("critic"):
            return self.layers(tf.concat([features, action], axis=-1), training)["output"]

    def q(
        self,
        features: tf.Tensor,
        action: tf.Tensor,
        *,
        training: bool = False,
        first_only: bool = False,
    ) -> tf.Tensor:
        """[1, B]: together they are one Q function, the mean of all their quantiles."""
        return tf.reduce_mean(self.quantiles(features, action, training), axis=(0, 2))[None]

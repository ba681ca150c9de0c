"""MAPPO's actors and critics, and the scale on which critics learn."""

from typing import Any, NamedTuple

from tfddpg.nn.network import Stack
from tfddpg.ops.normalisers import RunningMeanStd
from tfddpg.parts import TeamNetworks, tf

LEAST_VARIANCE = 1e-2


class Networks(NamedTuple):
    """A team's."""

    actor: TeamNetworks
    critic: TeamNetworks


class ValueNormaliser:
    """The mean and spread of each critic's [..., P] returns (van Hasselt et al. 2016)."""

    def __init__(self, critic: Stack, members: int | None, kind: str) -> None:
        self._critic, self._members, self._kind = critic, members or 1, kind
        self._moments = RunningMeanStd(self._members, apart=True)
        self.variables = self._moments.variables if kind != "none" else {}

    def _mean_and_spread(self) -> tuple[tf.Tensor, tf.Tensor]:
        spread = tf.sqrt(tf.maximum(self._moments.variance, LEAST_VARIANCE))
        return tf.cast(self._moments.mean, tf.float32), tf.cast(spread, tf.float32)

    def to_returns(self, outputs: tf.Tensor) -> tf.Tensor:
        """What a critic's outputs stand for."""
        mean, spread = self._mean_and_spread()
        return outputs * spread + mean

    def to_outputs(self, returns: tf.Tensor) -> tf.Tensor:
        """The inverse of `to_returns`."""
        mean, spread = self._mean_and_spread()
        return (returns - mean) / spread

    def update(self, returns: tf.Tensor, real: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """Take in the returns that `real` marks. Gives what the critic's `outputs` have become."""
        if self._kind == "none":
            return outputs
        old_mean, old_spread = self._mean_and_spread()
        self._moments.update(*(tf.reshape(x, [-1, self._members]) for x in (returns, real)))
        if self._kind == "running":
            return outputs
        mean, spread = self._mean_and_spread()
        factor, offset = old_spread / spread, (old_mean - mean) / spread
        head: Any = self._critic.stages[-1]
        head.rescale(factor, offset)
        return outputs * factor + offset

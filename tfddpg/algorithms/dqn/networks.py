"""DQN's one network."""

from tfddpg.algorithms.dqn.config import DQNConfig
from tfddpg.core.spec import Group
from tfddpg.ops.arrays import Array
from tfddpg.parts import Network, Preprocessor, Tensors, action_size, ops_for, tf


class QNetwork(Network):
    """Its head gives M quantiles for each of A actions, and if it duels, M more for the state.

    Plain DQN has M = 1.
    """

    def __init__(self, group: Group, config: DQNConfig) -> None:
        self._actions, self._dueling = action_size(group.action), config.dueling
        self._shape = -1, self._actions + config.dueling, config.n_quantiles
        outputs, preprocessor = self._shape[1] * self._shape[2], Preprocessor.of(group, config)
        super().__init__("critic", preprocessor, config, outputs, output_bound=config.output_init)

    def scores(self, output: Array) -> Array:
        """[B, A] numbers that rank the actions as Q does, from arrays or tensors."""
        if self._shape[2] > 1:
            xp = ops_for(output)
            output = xp.sum(xp.reshape(output, self._shape), 2)
        return output[:, : self._actions]

    def quantiles(self, observation: Tensors, training: bool = False) -> tf.Tensor:
        """[B, A, M]. A duelling head adds V to advantages of mean 0 (Wang et al. 2016, eq. 9)."""
        output = tf.reshape(self(observation, training), self._shape)
        if not self._dueling:
            return output
        advantage, value = tf.split(output, [self._actions, 1], axis=1)
        return value + advantage - tf.reduce_mean(advantage, axis=1, keepdims=True)

"""The order of QMIX's learning: one step of the agents' networks and the mixer together."""

from tfddpg.algorithms.qmix import losses
from tfddpg.algorithms.qmix.config import VDNConfig
from tfddpg.algorithms.qmix.networks import TeamQ
from tfddpg.algorithms.qmix.policy import QMIXPolicy
from tfddpg.parts import ACTING, Adam, Batch, QLearner, TeamNetworks, Tensors, Update, by_group, tf


class QMIXLearner(QLearner):
    """Algorithm 1 of Rashid et al. (2020), on steps in place of whole episodes."""

    def __init__(self, config: VDNConfig, policy: QMIXPolicy) -> None:
        self._policy, inputs = policy, policy.team_preprocessor
        self.networks = self.online = TeamQ(policy.actors, inputs, config)
        self.target = TeamQ(TeamNetworks("actor", inputs, config), inputs, config)
        super().__init__(config, self.online.blocks, self.target.blocks)
        self.convolves, self.has_memory = self.online.convolves, config.recurrent
        self.adam = Adam(
            self.online.blocks, config.learning_rate, max_grad_norm=config.max_grad_norm
        )
        self.optimisers = {"adam": self.adam}

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        config, actions = self.config, by_group(batch.action, self._policy.heads)
        length, decay = (
            config.sequence_length if config.recurrent else 1,
            config.critic_weight_decay,
        )
        with tf.name_scope("td_target"):
            y = losses.td_target(self.online, self.target, batch, double_q=config.double_q)
        with tf.name_scope("train_critic"):
            loss = self.adam.minimise(
                lambda: losses.q_loss(
                    self.online, batch, actions, y, length=length, weight_decay=decay
                )
            )
        return self.reported(loss)

    def _totals(self, observation: Tensors, actions: Tensors | None) -> tf.Tensor:
        size = next(iter(observation.values())).shape[0]
        values, seen = self.online(observation | self._policy.initial_memory(size))
        own = losses.chosen(
            values, actions or losses.greedy(values, observation), observation, ACTING
        )
        total = self.online.total(own, observation, seen)
        return tf.tile(total[:, None], [1, len(self._policy.spec.players)])

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B, players] Q_tot, the same for each. GRUs start from a blank state."""
        return self._totals(observation, by_group(action, self._policy.heads))

    def values(self, observation: Tensors) -> tf.Tensor:
        """The same for the best legal actions."""
        return self._totals(observation, None)

"""The order of DQN's learning."""

from tfddpg.algorithms.dqn import losses
from tfddpg.algorithms.dqn.config import DQNConfig
from tfddpg.algorithms.dqn.networks import QNetwork
from tfddpg.algorithms.dqn.policy import DQNPolicy
from tfddpg.nn.inputs import LEGAL
from tfddpg.parts import Adam, Batch, QLearner, Tensors, Update, tf


class DQNLearner(QLearner):
    """Algorithm 1 of Mnih et al. (2015)."""

    def __init__(self, config: DQNConfig, policy: DQNPolicy) -> None:
        self.networks = self.online = policy.network
        self.target = QNetwork(policy.spec.solo, config)
        super().__init__(config, self.online.weights, self.target.weights)
        usual = 1e-8 if config.n_quantiles == 1 else 0.01 / config.batch_size
        self.adam = Adam(
            self.online.weights,
            config.critic_learning_rate or config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            epsilon=config.adam_epsilon or usual,
        )
        self.optimisers = {"adam": self.adam}

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        config = self.config
        with tf.name_scope("td_target"):
            y = self.td_target(batch)
        with tf.name_scope("train_critic"):
            decay = config.critic_weight_decay
            loss = self.adam.minimise(
                lambda: losses.q_loss(self.online, batch, y, weight_decay=decay)
            )
        return self.reported(loss)

    def td_target(self, batch: Batch) -> tf.Tensor:
        """The [B, M] targets."""
        return losses.td_target(self.online, self.target, batch, double_q=self.config.double_q)

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B] Q(s, a)."""
        return tf.reduce_mean(losses.of_action(self.online.quantiles(observation), action), axis=1)

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] Q of the best legal action."""
        best = losses.greedy(self.online.quantiles(observation), observation[LEGAL])
        return self.q_values(observation, best)

"""The order of DQN's learning: the target follows by environment steps, between the rounds."""

from tfddpg.agents.learner import Batch, Learner, Update
from tfddpg.algorithms.dqn import losses
from tfddpg.algorithms.dqn.config import DQNConfig
from tfddpg.algorithms.dqn.networks import QNetwork
from tfddpg.algorithms.dqn.policy import DQNPolicy
from tfddpg.core.records import prefixed
from tfddpg.nn.inputs import LEGAL
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Tensors, soft_update
from tfddpg.runtime.backend import tf


class DQNLearner(Learner):
    """Algorithm 1 of Mnih et al. (2015)."""

    def __init__(self, config: DQNConfig, policy: DQNPolicy) -> None:
        self.config, self._policy = config, policy
        self.networks = self.online = policy.network
        self.target = QNetwork(policy.spec.solo, config)
        self.weights = prefixed("target", self.target.weights)
        self._epsilon = tf.Variable(1.0, trainable=False)  # only for the log; each round sets it
        usual = 1e-8 if config.n_quantiles == 1 else 0.01 / config.batch_size
        self.adam = Adam(
            self.online.weights,
            config.critic_learning_rate or config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            epsilon=config.adam_epsilon or usual,
        )
        self.optimisers = {"adam": self.adam}

    def begin_round(self, step: tf.Tensor) -> None:
        """Move the target once for each `target_update_interval` that has ended in this round."""
        config = self.config
        interval = max(config.target_update_interval // config.num_envs, 1)
        tick = step // config.num_envs
        moves = tick // interval - (tick - config.train_freq) // interval
        tau = 1 - (1 - config.tau) ** tf.cast(moves, tf.float32)

        def move() -> tf.Tensor:
            soft_update(self.target.weights, self.online.weights, tau)
            return moves

        tf.cond(moves > 0, move, lambda: moves)
        self._epsilon.assign(self._policy.epsilon(step))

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
        metrics = {**loss.metrics, "rollout/exploration_rate": self._epsilon.read_value()}
        return Update(metrics, loss.outputs["td_error"])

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

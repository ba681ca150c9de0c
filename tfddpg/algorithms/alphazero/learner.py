"""AlphaZero's update: one loss, and no target network."""

from tfddpg.agents.search_agent import CLIPPED
from tfddpg.algorithms.alphazero.config import AlphaZeroConfig
from tfddpg.algorithms.alphazero.losses import Sample, alphazero_loss
from tfddpg.algorithms.alphazero.policy import RulesPolicy
from tfddpg.ops.support import TOLERANCE
from tfddpg.parts import Adam, Learner, Tensors, Update, tf


class AlphaZeroLearner(Learner):
    """One optimiser trains the policy and the values."""

    def __init__(self, config: AlphaZeroConfig, policy: RulesPolicy) -> None:
        self.config, self.networks = config, policy.network
        self.adam = Adam(
            self.networks.blocks,
            config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            weight_decay=config.weight_decay,
        )
        self.optimisers = {"adam": self.adam}

    def update(self, sample: Sample, count: tf.Tensor) -> Update:
        """One update. Its TD errors are those of the mover's value."""
        config = self.config
        loss = self.adam.minimise(
            lambda: alphazero_loss(self.networks, sample, vf_coef=config.vf_coef)
        )
        beyond = tf.abs(sample.targets.value) > TOLERANCE * self.networks.support.largest
        clipped = tf.reduce_mean(tf.cast(beyond, tf.float32))
        return Update({**loss.metrics, CLIPPED: clipped}, loss.outputs["td_error"])

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] the network's value for the player to move, without a search."""
        return self.networks.support.decode(self.networks(observation)[1][:, 0])

"""The order of DDPG's update, as in algorithm 1 of Lillicrap et al. (2016)."""

import numpy as np

from tfddpg.agents.q_function import Caution
from tfddpg.algorithms.ddpg import losses
from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import Actor, Features, Networks
from tfddpg.parts import Batch, Learner, Loss, QFunction, Tensors, Update, WithTarget, tf
from tfddpg.runtime.fusion import fused


class DDPGLearner(Learner):
    """Trains the critic, then the actor, then moves both targets.

    `fused(f)` gives `f()`. It only marks what to compile where the encoders run outside XLA.
    """

    def __init__(
        self,
        config: DDPGConfig,
        actor: WithTarget[Actor],
        critic: WithTarget[QFunction],
        neutral: np.ndarray,
    ) -> None:
        self.config, self.actor, self.critic, self._neutral = config, actor, critic, neutral
        self.networks = Networks(actor.online, critic.online)
        self.targets = Networks(actor.target, critic.target)
        self.optimisers = {"actor_adam": actor.optimiser, "critic_adam": critic.optimiser}
        self.weights = critic.weights | actor.weights
        self._caution = Caution(config)
        self.variables = self._caution.variables
        self.convolves = critic.online.encoder.convolves

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        with tf.name_scope("td_target"):
            next_features = self.targets.encode(batch.next_observation)
            y = fused(lambda: self.td_target(batch, next_features, count))
        with tf.name_scope("train_critic"):
            decay = self.config.critic_weight_decay
            critic = self.critic.optimiser.minimise(
                lambda: losses.critic_loss(self.networks.critic, batch, y, weight_decay=decay)
            )
        actor_loss = fused(
            lambda: self.update_actor(batch, critic.outputs["features"], count),
            wanted=self.networks.share_encoder,
        )
        return Update({**critic.metrics, "loss/actor": actor_loss}, critic.outputs["td_error"])

    def td_target(self, batch: Batch, next_features: Features, count: tf.Tensor) -> tf.Tensor:
        """The [B] targets of the critic."""

        def by_online() -> tf.Tensor:
            critic = self.networks.critic
            features = next_features._replace(critic=critic.encoder(batch.next_observation))
            return self.target_by(self.targets._replace(critic=critic), batch, features, count)

        y = self.target_by(self.targets, batch, next_features, count)
        return self._caution(y, by_online, batch.discount)

    def target_by(
        self, nets: Networks, batch: Batch, next_features: Features, count: tf.Tensor
    ) -> tf.Tensor:
        """The [B] targets that these networks give."""
        return losses.td_target(nets, batch, next_features)

    def actor_loss(self, batch: Batch, features: tf.Tensor) -> Loss:
        """What the actor minimises. `features` are the critic's."""
        return losses.actor_loss(
            self.networks,
            batch,
            features,
            action_penalty=self.config.action_penalty,
            saturation_penalty=self.config.saturation_penalty,
            neutral=self._neutral,
        )

    def update_actor(self, batch: Batch, features: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Train the actor, and move the targets. Returns the actor's loss."""
        with tf.name_scope("train_actor"):
            actor = self.actor.optimiser.minimise(lambda: self.actor_loss(batch, features))
        with tf.name_scope("update_targets"):  # theta' = tau theta + (1 - tau) theta'
            self.critic.soft_update()
            self.actor.soft_update()
        return actor.value

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B] Q(s, a)."""
        return self.critic.online.q_values(observation, action)

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] Q(s, mu(s))."""
        return self.q_values(observation, self.actor.online(observation))

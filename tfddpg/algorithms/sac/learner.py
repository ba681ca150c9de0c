"""The order of SAC's update, as in algorithm 1 of Haarnoja et al. (2018)."""

import math
from functools import partial

from tfddpg.agents.q_function import Caution
from tfddpg.algorithms.sac import losses
from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.sac.networks import Networks
from tfddpg.algorithms.sac.policy import SACPolicy
from tfddpg.nn.weights import Param, Scope, constant
from tfddpg.parts import (
    Adam,
    Batch,
    Learner,
    Loss,
    QFunction,
    Tensors,
    Update,
    WithTarget,
    every,
    tf,
)
from tfddpg.parts import normal as standard_normal


class SACLearner(Learner):
    """Trains the critics, the actor and the temperature, then moves the critics' targets."""

    def __init__(self, config: SACConfig, policy: SACPolicy, critic: WithTarget[QFunction]) -> None:
        self.config, self._policy, self.critic = config, policy, critic
        self.networks = Networks(policy.actor, critic.online, critic.target)
        self.convolves = critic.online.encoder.convolves
        scope, rate = Scope(config.seed, "temperature"), config.learning_rate
        self._temperature = scope.declare({"log": Param((1,), constant(math.log(config.ent_coef)))})
        self.weights, self._caution = critic.weights, Caution(config)
        self.variables = self._caution.variables
        self.optimisers = {
            "actor_adam": Adam(policy.actor.weights, rate, max_grad_norm=config.max_grad_norm),
            "critic_adam": critic.optimiser,
        }
        if config.learn_ent_coef:
            self.weights = critic.weights | scope.blocks
            self.optimisers = {**self.optimisers, "temperature_adam": Adam(scope.blocks, rate)}

    def _log_alpha(self) -> tf.Tensor:
        return self._temperature()["log"][0]

    def _normal(self, stream: str, count: tf.Tensor) -> losses.Normal:
        """With gSDE, one matrix serves the whole update."""
        return partial(
            standard_normal, self.config.seed, "sde" if self.config.use_sde else stream, count
        )

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        config, alpha = self.config, tf.exp(self._log_alpha())
        with tf.name_scope("td_target"):
            y = self.td_target(batch, alpha, self._normal("next_action", count))
        with tf.name_scope("train_critic"):
            critic = self.optimisers["critic_adam"].minimise(lambda: self.critic_loss(batch, y))
        update = partial(self.update_actor, batch, critic.outputs["features"], alpha, count)
        actor_metrics = every(config.policy_delay, count, update)
        with tf.name_scope("update_targets"):
            interval = config.target_update_interval
            self.critic.soft_update(tf.equal(count % interval, 0) if interval > 1 else None)
        metrics = {**critic.metrics, **actor_metrics, "policy/ent_coef": alpha}
        return Update(metrics, critic.outputs["td_error"])

    def td_target(self, batch: Batch, alpha: tf.Tensor, normal: losses.Normal) -> tf.Tensor:
        """What the critics are trained towards."""
        nets = self.networks
        y = losses.td_target(nets, batch, alpha, normal)
        online = nets._replace(target_critic=nets.critic)
        by_online = partial(losses.td_target, online, batch, alpha, normal)
        return self._caution(y, by_online, batch.discount)

    def critic_loss(self, batch: Batch, y: tf.Tensor) -> Loss:
        """Their distance from it."""
        decay = self.config.critic_weight_decay
        return losses.critic_loss(self.networks.critic, batch, y, weight_decay=decay)

    def imitation(self, count: tf.Tensor) -> tf.Tensor | None:
        """[B] how firmly the actor is held to each action. A batch's last rows are the log's."""
        config, logged = self.config, self.config.logged_per_batch
        if not (logged and config.imitation) or self.networks.actor.choices.size:
            return None
        left = tf.maximum(0.0, 1 - tf.cast(count, tf.float32) / config.imitation_updates)
        rows = [0.0] * (config.batch_size - logged) + [config.batch_size / logged] * logged
        return config.imitation * tf.square(left) * tf.constant(rows)

    def update_actor(
        self, batch: Batch, features: tf.Tensor, alpha: tf.Tensor, count: tf.Tensor
    ) -> Tensors:
        """Train the actor and the temperature. Returns the actor's metrics."""
        config, nets = self.config, self.networks
        with tf.name_scope("train_actor"):
            normal, imitation = self._normal("action", count), self.imitation(count)
            actor = self.optimisers["actor_adam"].minimise(
                lambda: losses.actor_loss(nets, batch, features, alpha, normal, imitation)
            )
        if config.learn_ent_coef:
            with tf.name_scope("train_temperature"):
                entropy = actor.outputs["entropy"]
                wanted = losses.target_entropy(nets.actor, batch.observation, config.target_entropy)
                self.optimisers["temperature_adam"].minimise(
                    lambda: losses.temperature_loss(
                        self._log_alpha(), entropy, wanted, batch.weight
                    )
                )
        return dict(actor.metrics)

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B] Q(s, a), which includes the entropy of later steps."""
        return self.critic.online.q_values(observation, action)

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] Q value of the policy's likeliest action."""
        actor = self._policy.actor
        results = actor.forward(actor.encoder(observation))
        return self.q_values(observation, self._policy.action_of(results, observation, 0, False))

"""The order of SAC's update, as in algorithm 1 of Haarnoja et al. (2018)."""

import math
from functools import partial

from tfddpg.agents.learner import Batch, Learner, Update
from tfddpg.agents.q_function import QFunction, WithTarget
from tfddpg.algorithms.sac import losses
from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.sac.networks import Networks
from tfddpg.algorithms.sac.policy import SACPolicy
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops import keys
from tfddpg.runtime.backend import tf


class SACLearner(Learner):
    """Trains the critics, the actor and the temperature, then moves the critics' targets."""

    def __init__(self, config: SACConfig, policy: SACPolicy, critic: WithTarget[QFunction]) -> None:
        self.config, self._policy, self.critic = config, policy, critic
        self.networks = Networks(policy.actor, critic.online, critic.target)
        self.convolves = critic.online.encoder.convolves
        scope, rate = Scope(config.seed, "temperature"), config.learning_rate
        self._temperature = scope.declare({"log": Param((1,), constant(math.log(config.ent_coef)))})
        self.weights = critic.weights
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
            keys.normal, self.config.seed, "sde" if self.config.use_sde else stream, count
        )

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        config, nets, alpha = self.config, self.networks, tf.exp(self._log_alpha())
        with tf.name_scope("td_target"):
            y = losses.td_target(nets, batch, alpha, self._normal("next_action", count))
        with tf.name_scope("train_critic"):
            decay = config.critic_weight_decay
            critic = self.optimisers["critic_adam"].minimise(
                lambda: losses.critic_loss(nets.critic, batch, y, weight_decay=decay)
            )
        with tf.name_scope("train_actor"):
            features, normal = critic.outputs["features"], self._normal("action", count)
            actor = self.optimisers["actor_adam"].minimise(
                lambda: losses.actor_loss(nets, batch, features, alpha, normal)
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
        with tf.name_scope("update_targets"):
            interval = config.target_update_interval
            self.critic.soft_update(tf.equal(count % interval, 0) if interval > 1 else None)
        metrics = {**critic.metrics, **actor.metrics, "policy/ent_coef": alpha}
        return Update(metrics, critic.outputs["td_error"])

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B] Q(s, a), which includes the entropy of later steps."""
        return self.critic.online.q_values(observation, action)

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] Q value of the policy's likeliest action."""
        actor = self._policy.actor
        results = actor.forward(actor.encoder(observation))
        return self.q_values(observation, self._policy.action_of(results, observation, 0, False))

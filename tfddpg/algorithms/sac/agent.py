"""SAC's update, and how its agent is put together."""

import math
from collections.abc import Sequence

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.sac.policy import SoftPolicy
from tfddpg.algorithms.shared.critic import Critic, CriticModel
from tfddpg.algorithms.shared.off_policy import Batch, OffPolicyAgent
from tfddpg.core.records import prefixed
from tfddpg.core.spaces import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops import keys
from tfddpg.ops.actions import action_codec
from tfddpg.ops.backend import tf
from tfddpg.ops.distributions import squashed_normal
from tfddpg.ops.losses import weighted_mean


class SACLearner:
    """Trains the critics, the actor and the temperature, then moves the critics' targets."""

    tags: Sequence[str] = (
        *("loss/critic", "loss/actor", "q/mean", "q/target", "policy/entropy", "policy/ent_coef"),
    )

    def __init__(self, policy: SoftPolicy, critic: Critic, config: SACConfig) -> None:
        self._policy, self._critic, self._config = policy, critic, config
        self._shared = policy.encoder is critic.online.encoder
        size = policy.actions.size
        usual = 0.5 * math.log(size) if policy.discrete else -size
        self._target_entropy = usual if config.target_entropy is None else config.target_entropy
        self._adam = Adam(policy.blocks, config.learning_rate, max_grad_norm=config.max_grad_norm)
        in_policy = policy.encoder.blocks
        self.weights = {n: b for n, b in critic.online.blocks.items() if n not in in_policy}
        self.weights |= prefixed("target", critic.target.blocks)
        self.optimiser_state = prefixed("actor_adam", self._adam.variables)
        self.optimiser_state |= prefixed("critic_adam", critic.optimiser.variables)

        scope = Scope(config.seed, "temperature")
        self._temperature = scope.declare({"log": Param((1,), constant(math.log(config.ent_coef)))})
        self._temperature_adam = Adam(scope.blocks, config.learning_rate)
        if config.learn_ent_coef:
            self.weights |= scope.blocks
            self.optimiser_state |= prefixed("temperature_adam", self._temperature_adam.variables)

    def _expect(
        self,
        critic: CriticModel,
        features: tf.Tensor,
        own: tf.Tensor,
        stream: str,
        count: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[B] lowest Q value and [B] entropy under the policy: exact if discrete, else sampled.

        `features` are the critic's, and `own` the actor's.
        """
        with tf.name_scope("actor"):
            output = self._policy.head(own)
        if self._policy.discrete:
            log_p, q = tf.nn.log_softmax(output), tf.reduce_min(critic.head(features), axis=0)
            p = tf.exp(log_p)
            return tf.reduce_sum(p * q, axis=-1), -tf.reduce_sum(p * log_p, axis=-1)
        mean, log_std = tf.split(output, 2, axis=-1)
        normal = keys.normal(self._config.seed, stream, count, mean.shape)
        action, log_p = squashed_normal(mean, log_std, normal)
        return tf.reduce_min(critic.from_features(features, action), axis=0), -log_p

    def update(self, batch: Batch, count: tf.Tensor) -> list[tf.Tensor]:
        """One update."""
        config, critic, encoder = self._config, self._critic, self._policy.encoder
        alpha = tf.exp(self._temperature()["log"][0])
        with tf.name_scope("td_target"):
            later, own = critic.target.encoder(batch.next_inputs), encoder(batch.next_inputs)
            q, entropy = self._expect(critic.target, later, own, "next_action", count)
            target = batch.reward + batch.discount * (q + alpha * entropy)
        with tf.name_scope("train_critic"):
            critic_loss, values, features = critic.step(
                batch.inputs, batch.action, target, batch.weight, scale=0.5
            )
        with tf.name_scope("train_actor"):
            with self._adam.tape() as tape:
                own = features if self._shared else encoder(batch.inputs)
                q, entropy = self._expect(critic.online, features, own, "action", count)
                actor_loss = -weighted_mean(q + alpha * entropy, batch.weight)
            self._adam.minimise(tape, actor_loss)
        if config.learn_ent_coef:
            with tf.name_scope("train_temperature"):  # the gradient of log(alpha) x this surplus
                surplus = weighted_mean(entropy - self._target_entropy, batch.weight)
                self._temperature_adam.apply([surplus[None]])
        with tf.name_scope("move_targets"):
            critic.move_target(tf.equal(count % config.target_update_interval, 0))
        return [critic_loss, actor_loss, *map(tf.reduce_mean, (values, target, entropy)), alpha]

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B] Q value of the policy's most likely action."""
        output, size = self._policy.head(self._policy.encoder(inputs)), self._policy.actions.size
        if self._policy.discrete:
            return self._critic.online(inputs, tf.one_hot(tf.argmax(output, axis=-1), size))
        return self._critic.online(inputs, tf.tanh(output[:, :size]))


def make_policy(spec: EnvSpec, config: SACConfig) -> SoftPolicy:
    """The actor alone."""
    return SoftPolicy(spec, config)


def make_agent(spec: EnvSpec, config: SACConfig) -> OffPolicyAgent:
    """The actor, the critics and a replay."""
    layout, space = Preprocessor(spec.solo.observation, config), spec.solo.action
    size, discrete = action_codec(space).size, space.kind == "Discrete"
    critic = Critic(layout, size, config, config.n_critics, discrete=discrete)
    policy = SoftPolicy(spec, config, critic.online.encoder if config.share_encoder else None)
    return OffPolicyAgent(config, policy, SACLearner(policy, critic, config))

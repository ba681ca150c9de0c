"""SAC's update, and how its agent is put together."""

import math
from collections.abc import Sequence

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.sac.policy import SoftPolicy
from tfddpg.algorithms.shared.critic import Critic, CriticModel
from tfddpg.algorithms.shared.learner import Batch, Update
from tfddpg.algorithms.shared.off_policy import OffPolicyAgent
from tfddpg.core.records import prefixed
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops import keys
from tfddpg.ops.actions import ILLEGAL, action_codec
from tfddpg.ops.backend import tf
from tfddpg.ops.distributions import sde_log_std, squashed_normal
from tfddpg.ops.losses import weighted_mean


class SACLearner:
    """Trains the critics, the actor and the temperature, then moves the critics' targets."""

    tags: Sequence[str] = (
        *("loss/critic", "loss/actor", "q/mean", "q/target", "policy/entropy", "policy/ent_coef"),
    )

    def __init__(self, policy: SoftPolicy, critic: Critic, config: SACConfig) -> None:
        self._policy, self._critic, self._config = policy, critic, config
        self._shared = policy.encoder is critic.online.encoder
        self.action_size = critic.action_size
        self._adam = Adam(policy.blocks, config.learning_rate, max_grad_norm=config.max_grad_norm)
        self.weights, self.optimiser_state = critic.saved_beside(policy.encoder, self._adam)

        scope = Scope(config.seed, "temperature")
        self._temperature = scope.declare({"log": Param((1,), constant(math.log(config.ent_coef)))})
        self._temperature_adam = Adam(scope.blocks, config.learning_rate)
        self.adams: Sequence[Adam] = self._adam, critic.optimiser, self._temperature_adam
        if config.learn_ent_coef:
            self.weights |= scope.blocks
            self.optimiser_state |= prefixed("temperature_adam", self._temperature_adam.variables)

    def _expect(
        self,
        critic: CriticModel,
        features: tf.Tensor,
        own: tf.Tensor,
        inputs: Tensors,
        stream: str,
        count: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[B] lowest Q value and [B] entropy under the policy: exact if discrete, else sampled.

        `features` are the critic's, and `own` the actor's.
        """
        with tf.name_scope("actor"):
            results = self._policy.head.in_detail(own)
        if self._policy.discrete:
            log_p = tf.nn.log_softmax(tf.where(inputs[LEGAL], results["output"], ILLEGAL))
            p, q = tf.exp(log_p), tf.reduce_min(critic.head(features), axis=0)
            return tf.reduce_sum(p * q, axis=-1), -tf.reduce_sum(p * log_p, axis=-1)
        seed, (mean, log_std) = self._config.seed, self._policy.gaussian(results)
        if self._config.use_sde:  # one matrix serves the whole update
            matrix = tf.exp(log_std) * keys.normal(seed, "sde", count, log_std.shape)
            log_std = sde_log_std(results["latent"], log_std)
            normal = tf.matmul(results["latent"], matrix) * tf.exp(-log_std)
        else:
            normal = keys.normal(seed, stream, count, mean.shape)
        action, log_p = squashed_normal(mean, log_std, normal)
        return tf.reduce_min(critic.from_features(features, action), axis=0), -log_p

    def _target_entropy(self, inputs: Tensors) -> tf.Tensor | float:
        given = self._config.target_entropy
        if not self._policy.discrete:
            return -self._policy.actions.size if given is None else given
        most = tf.math.log(tf.reduce_sum(tf.cast(inputs[LEGAL], tf.float32), axis=-1))
        return 0.5 * most if given is None else tf.minimum(given, most)

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        config, critic, encoder = self._config, self._critic, self._policy.encoder
        alpha = tf.exp(self._temperature()["log"][0])
        with tf.name_scope("td_target"):
            after = batch.next_inputs
            later, own = critic.target.encoder(after), encoder(after)
            q, entropy = self._expect(critic.target, later, own, after, "next_action", count)
            target = batch.reward + batch.discount * (q + alpha * entropy)
        with tf.name_scope("train_critic"):
            critic_loss, values, features = critic.step(
                batch.inputs, batch.action, target, batch.weight, scale=0.5
            )
        with tf.name_scope("train_actor"):
            with self._adam.tape() as tape:
                now = batch.inputs
                own = features if self._shared else encoder(now)
                q, entropy = self._expect(critic.online, features, own, now, "action", count)
                actor_loss = -weighted_mean(q + alpha * entropy, batch.weight)
            self._adam.minimise(tape, actor_loss)
        if config.learn_ent_coef:
            with tf.name_scope("train_temperature"):  # the gradient of log(alpha) x this surplus
                surplus = weighted_mean(entropy - self._target_entropy(now), batch.weight)
                self._temperature_adam.apply([surplus[None]])
        with tf.name_scope("move_targets"):
            interval = config.target_update_interval
            critic.move_target(tf.equal(count % interval, 0) if interval > 1 else None)
        means = map(tf.reduce_mean, (values, target, entropy))
        return Update([critic_loss, actor_loss, *means, alpha], values - target)

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B] Q value of the policy's most likely action."""
        results = self._policy.head.in_detail(self._policy.encoder(inputs))
        return self._critic.online(inputs, self._policy.choose(results, inputs, 0, explore=False))


def make_policy(spec: EnvSpec, config: SACConfig) -> SoftPolicy:
    """The actor alone."""
    return SoftPolicy(spec, config, Preprocessor.of(spec.solo, config))


def make_agent(spec: EnvSpec, config: SACConfig) -> OffPolicyAgent:
    """The actor, the critics and a replay."""
    layout, space = Preprocessor.of(spec.solo, config), spec.solo.action
    size, discrete = action_codec(space).size, space.kind == "Discrete"
    critic = Critic(layout, size, config, config.n_critics, discrete=discrete)
    shared = critic.online.encoder if config.share_encoder else None
    policy = SoftPolicy(spec, config, layout, shared)
    return OffPolicyAgent(config, policy, SACLearner(policy, critic, config))

"""PPO's critic, its loss, and one update."""

from typing import NamedTuple

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.networks import CRITIC_GAIN, make_layers
from tfddpg.algorithms.ppo.policy import MixedPolicy
from tfddpg.data.rollout import as_rows
from tfddpg.nn.encoder import make_encoder
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Scope, Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import clipped_surrogate, standardised, td_error

ADAM_EPSILON = 1e-5  # as in Stable-Baselines3's PPO


class Steps(NamedTuple):
    """N sequences of L steps. Each tensor is [L, N, ...]."""

    inputs: Tensors  # normalised
    record: Tensors  # with a GRU, also its `state` and the `critic_state` before each step
    first: tf.Tensor


class Judged(NamedTuple):
    """What the networks make of `Steps`. Each tensor is [L * N, ...]."""

    log_p: tf.Tensor
    entropy: tf.Tensor
    value: tf.Tensor
    latent: tf.Tensor  # what the critic's head saw: with a GRU, its state after the step


class Targets(NamedTuple):
    """What was worked out as the rollout ended. Each tensor is [L, N]."""

    log_p: tf.Tensor
    value: tf.Tensor
    advantage: tf.Tensor
    weight: tf.Tensor  # 0 for padding, else 1


class Factors(NamedTuple):
    """The schedules' values."""

    rate: tf.Tensor
    clip: tf.Tensor
    entropy: tf.Tensor


class PPOLearner:
    """One optimiser trains the actor and the critic together.

    Attributes:
        blocks: The critic's weights, apart from a shared encoder.
    """

    tags = ("loss/actor", "loss/critic", "policy/entropy", "policy/approx_kl", "policy/clipped")

    def __init__(self, policy: MixedPolicy, config: PPOConfig) -> None:
        self._policy, self._config = policy, config
        scope = Scope(config.seed, "critic")
        self._encoder = policy.encoder
        if not config.share_encoder:
            self._encoder = make_encoder(scope, policy.layout, config, shared=False)
        self._gru, self._head = make_layers(
            scope, self._encoder.size, config.critic_widths, 1, config, CRITIC_GAIN
        )
        self.blocks = scope.blocks
        self.adam = Adam(
            policy.blocks | self.blocks,
            config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            epsilon=ADAM_EPSILON,
        )

    def value(self, inputs: Tensors, state: tf.Tensor | None) -> tf.Tensor:
        """[B] values, one step on from the critic's `state` if it has a GRU."""
        features = self._encoder(inputs)
        return self._head(self._gru.step(features, state) if self._gru else features)[:, 0]

    def judge(self, steps: Steps) -> Judged:
        """Run both networks over the sequences, each from the states at its start."""
        policy = self._policy
        inputs, record = tf.nest.map_structure(as_rows, (steps.inputs, steps.record))
        own = policy.encoder(inputs)
        features = own if self._encoder is policy.encoder else self._encoder(inputs)
        with tf.name_scope("actor"):
            if policy.gru:
                own = policy.gru.unroll(own, steps.record["state"][0], steps.first)
            log_p, entropy = policy.judge(policy.head.in_detail(own), inputs, record)
        with tf.name_scope("critic"):
            if self._gru:
                features = self._gru.unroll(features, steps.record["critic_state"][0], steps.first)
            return Judged(log_p, entropy, self._head(features)[:, 0], features)

    def update(
        self, steps: Steps, targets: Targets, factors: Factors
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """One update, unless `target_kl` forbids it. Gives the metrics, and whether it ran."""
        config, old = self._config, Targets(*map(as_rows, targets))
        advantage, clip = old.advantage, factors.clip * config.clip_range
        if config.normalize_advantage:
            advantage = standardised(advantage, old.weight)
        share = old.weight / tf.maximum(tf.reduce_sum(old.weight), 1.0)
        with self.adam.tape() as tape:
            new = self.judge(steps)
            log_ratio, value = new.log_p - old.log_p, new.value
            ratio = tf.exp(log_ratio)
            if config.clip_range_vf is not None:
                most = factors.clip * config.clip_range_vf
                value = old.value + tf.clip_by_value(value - old.value, -most, most)
            actor = clipped_surrogate(ratio, advantage, clip)
            critic = tf.square(td_error(old.value + old.advantage, value))
            each = actor + config.vf_coef * critic
            if config.ent_coef:
                each -= factors.entropy * config.ent_coef * new.entropy
            loss = tf.reduce_sum(share * each)
        clipped = tf.cast(tf.abs(ratio - 1) > clip, tf.float32)
        rows = tf.stack([actor, critic, new.entropy, ratio - 1 - log_ratio, clipped])
        metrics = tf.linalg.matvec(rows, share)
        gradients = self.adam.gradients(tape, loss)

        def step() -> tf.Tensor:
            with tf.name_scope("adam"):
                self.adam.apply(gradients, factors.rate)
            return tf.constant(True)

        if config.target_kl is None:
            return metrics, step()
        too_far = metrics[self.tags.index("policy/approx_kl")] > 1.5 * config.target_kl
        return metrics, tf.cond(too_far, lambda: tf.constant(False), step)

"""PPO's loss, beside Schulman et al. (2017)."""

from typing import NamedTuple

from tfddpg.algorithms.ppo.policy import PPOPolicy
from tfddpg.parts import (
    Loss,
    Network,
    Tensors,
    as_rows,
    clipped_surrogate,
    standardised,
    td_error,
    tf,
)


class Steps(NamedTuple):
    """N sequences of L steps. Each tensor is [L, N, ...]."""

    observation: Tensors
    record: Tensors  # with a GRU, also its `state` and the `critic_state` before each step
    first: tf.Tensor


class Evaluated(NamedTuple):
    """What the networks make of `Steps`. Each tensor is [L * N, ...]."""

    log_p: tf.Tensor
    entropy: tf.Tensor
    value: tf.Tensor
    critic_state: tf.Tensor | None  # after the step


class Old(NamedTuple):
    """What was worked out as the rollout ended."""

    log_p: tf.Tensor
    value: tf.Tensor
    advantage: tf.Tensor


def evaluate(policy: PPOPolicy, critic: Network, steps: Steps, training: bool = False) -> Evaluated:
    """Run both networks over the sequences, each from the states at its start."""
    actor, (observation, record) = policy.network, as_rows((steps.observation, steps.record))
    starts = {name: x[0] for name, x in steps.record.items() if name.endswith("state")}
    own = features = actor.encoder(observation, training)
    if critic.encoder is not actor.encoder:
        features = critic.encoder(observation, training)
    results = actor.forward(own, training, starts.get("state"), steps.first)
    log_p, entropy = policy.evaluate(results, observation, record)
    values = critic.forward(features, training, starts.get("critic_state"), steps.first)
    return Evaluated(log_p, entropy, values["output"][:, 0], values.get("state"))


def ppo_loss(
    new: Evaluated,
    old: Old,
    weight: tf.Tensor,
    *,
    clip_range: tf.Tensor,
    clip_range_vf: tf.Tensor | None,
    vf_coef: float,
    ent_coef: tf.Tensor | None,
    normalize_advantage: bool,
) -> Loss:
    """-L_CLIP + c1 L_VF - c2 S: equations 7 and 9, negated. Each tensor is [B].

    As in Stable-Baselines3, the advantages may be standardised, and the values clipped.

    Args:
        weight: 0 for padding, else 1.
    """
    advantage = standardised(old.advantage, weight) if normalize_advantage else old.advantage
    log_ratio, value = new.log_p - old.log_p, new.value
    ratio = tf.exp(log_ratio)
    if clip_range_vf is not None:
        value = old.value + tf.clip_by_value(value - old.value, -clip_range_vf, clip_range_vf)
    actor = clipped_surrogate(ratio, advantage, clip_range)
    critic = tf.square(td_error(old.value + old.advantage, value))
    each = actor + vf_coef * critic
    if ent_coef is not None:
        each -= ent_coef * new.entropy

    share = weight / tf.maximum(tf.reduce_sum(weight), 1.0)
    rows = {
        "loss/actor": actor,
        "loss/critic": critic,
        "policy/entropy": new.entropy,
        "policy/approx_kl": ratio - 1 - log_ratio,
        "policy/clipped": tf.cast(tf.abs(ratio - 1) > clip_range, tf.float32),
    }
    means = tf.unstack(tf.linalg.matvec(tf.stack(list(rows.values())), share))
    return Loss(tf.reduce_sum(share * each), dict(zip(rows, means, strict=True)))

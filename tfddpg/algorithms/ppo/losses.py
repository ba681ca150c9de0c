"""PPO's loss, beside Schulman et al. (2017)."""

from typing import NamedTuple

from tfddpg.algorithms.ppo.policy import PPOPolicy
from tfddpg.ops.distributions import categorical_kl, uniform_like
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
    log_chances: tf.Tensor | None  # of all options, if there are choices


class Old(NamedTuple):
    """What was worked out as the rollout ended."""

    log_p: tf.Tensor
    value: tf.Tensor
    advantage: tf.Tensor
    magnet: tf.Tensor = ()  # its `log_chances`, if there is one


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
    log_chances = policy.log_chances(results, observation) if policy.head.choices.size else None
    return Evaluated(log_p, entropy, values["output"][:, 0], values.get("state"), log_chances)


def regulariser(
    new: Evaluated, old: Old, *, ent_coef: tf.Tensor | None, log_barrier: bool, magnet_coef: float
) -> tf.Tensor:
    """[B] -c2 S, plus the KL divergence from the magnet to the policy.

    With `log_barrier`, S is minus the KL divergence from uniform legal choices to the policy.
    """
    if ent_coef is None:  # no gradient then runs through the entropy
        penalty = tf.zeros_like(new.entropy)
    elif log_barrier:
        penalty = ent_coef * categorical_kl(uniform_like(new.log_chances), new.log_chances)
    else:
        penalty = -ent_coef * new.entropy
    if magnet_coef:
        penalty += magnet_coef * categorical_kl(old.magnet, new.log_chances)
    return penalty


def ppo_loss(
    new: Evaluated,
    old: Old,
    weight: tf.Tensor,
    *,
    clip_range: tf.Tensor,
    clip_range_vf: tf.Tensor | None,
    vf_coef: float,
    penalty: tf.Tensor,
    normalize_advantage: bool,
) -> Loss:
    """-L_CLIP + c1 L_VF plus the `regulariser`: equations 7 and 9, negated. Each tensor is [B].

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
    each = actor + vf_coef * critic + penalty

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

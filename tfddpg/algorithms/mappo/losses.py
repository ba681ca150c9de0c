"""MAPPO's losses, beside appendix A of Yu et al. (2022). Tensors are [P, B], players first."""

from collections.abc import Mapping
from typing import NamedTuple

from tfddpg.agents.action_head import swap
from tfddpg.agents.team import member_means
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.networks import Networks
from tfddpg.core.records import under
from tfddpg.parts import (
    ACTING,
    ActionHead,
    Loss,
    Tensors,
    as_rows,
    clipped_surrogate,
    flags,
    huber,
    tf,
)


class Steps(NamedTuple):
    """N sequences of L steps. Each tensor is [L, N, ...], with players next where it has them."""

    observation: Tensors
    #: By `GROUP/NAME`: what the policy drew, the `advantage`, and the critic's `old` output and its
    #: `target`. With GRUs, also both states before each step, and whether memory is `fresh` there.
    record: Tensors


def value_loss(
    value: tf.Tensor,
    old: tf.Tensor,
    target: tf.Tensor,
    *,
    clip_range: float | None,
    huber_delta: float | None,
) -> tf.Tensor:
    """The larger of the losses of the value, and of the value held near the `old` one."""
    loss = huber(value - tf.ensure_shape(target, value.shape), huber_delta)
    if clip_range is None:
        return loss
    near = old + tf.clip_by_value(value - old, -clip_range, clip_range)
    return tf.maximum(loss, huber(near - target, huber_delta))


def _memories(steps: Steps, groups: list[str]) -> tuple[Tensors, Tensors, Tensors]:
    """By group, the actor's and the critic's state as the sequences begin, and `fresh`."""
    actor, critic = (
        {name: swap(steps.record[f"{name}/{key}"][0]) for name in groups}
        for key in ("state", "critic_state")
    )
    return actor, critic, {n: tf.transpose(steps.record[f"{n}/fresh"], [2, 0, 1]) for n in groups}


def mappo_loss(
    nets: Networks,
    heads: Mapping[str, ActionHead],
    steps: Steps,
    valid: tf.Tensor,
    ent_coef: tf.Tensor,
    config: MAPPOConfig,
) -> Loss:
    """Each actor's clipped surrogate less its entropy, plus each critic's `value_loss`.

    Every network has the mean over its own agents' steps. The metrics are means over all agents.
    """
    observation, real = as_rows(steps.observation), tf.cast(as_rows(valid), tf.float32)
    record = {name: swap(x) for name, x in as_rows(steps.record).items()}
    actor_states, critic_states, fresh = _memories(steps, list(heads) if config.recurrent else [])
    with tf.name_scope("critics"):
        values = nets.critic(observation, critic_states, fresh, training=True)
    with tf.name_scope("actors"):
        results = nets.actor(observation, actor_states, fresh, training=True)

    loss, metrics = tf.constant(0.0), dict[str, tf.Tensor]()
    for name, head in heads.items():
        old, own, members = (
            under(name, record),
            results[name],
            nets.actor.encoders.scopes[name].members,
        )
        log_p, entropy = head.evaluate(own["output"], own.get("log_std"), observation, old)
        log_ratio = log_p - old["log_p"]
        ratio = tf.exp(log_ratio)
        actor = clipped_surrogate(ratio, old["advantage"], config.clip_range)
        critic = value_loss(
            values[name]["output"][..., 0],
            old["old"],
            old["target"],
            clip_range=config.clip_range_vf,
            huber_delta=config.huber_delta,
        )
        acting = real * flags(observation, name, ACTING)
        everyone = real * tf.ones_like(acting)
        of_actor = acting if config.policy_active_masks else everyone
        of_critic = acting if config.value_active_masks else everyone
        loss += tf.reduce_sum(member_means(actor - ent_coef * entropy, of_actor, members))
        loss += config.vf_coef * tf.reduce_sum(member_means(critic, of_critic, members))

        share = head.players / sum(each.players for each in heads.values())
        for tag, rows, weight in (
            ("loss/actor", actor, of_actor),
            ("loss/critic", critic, of_critic),
            ("policy/entropy", entropy, of_actor),
            ("policy/approx_kl", ratio - 1 - log_ratio, of_actor),
            (
                "policy/clipped",
                tf.cast(tf.abs(ratio - 1) > config.clip_range, tf.float32),
                of_actor,
            ),
        ):
            metrics[tag] = metrics.get(tag, 0.0) + share * member_means(rows, weight, None)[0]
    return Loss(loss, metrics)

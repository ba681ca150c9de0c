"""MADDPG's losses, beside algorithm 1 of Lowe et al. (2017), for all agents at once.

Tensors are by group, each [P, B, ...]. An agent that is not acting has an action of zeros, and no
loss. `count` is the number of the update, which decides its random numbers.
"""

from tfddpg.agents.team import Parts
from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.networks import Critics, Networks
from tfddpg.ops.losses import saturation
from tfddpg.parts import (
    ACTING,
    ALIVE,
    Batch,
    EnvSpec,
    Loss,
    Tensors,
    flags,
    half_sum_of_squares,
    huber,
    tf,
    trainable,
)


def masked(actions: Tensors, observation: Tensors, flag: str) -> Tensors:
    """The actions of the agents that have this flag, and zeros for the others."""
    return {name: x * flags(observation, name, flag)[..., None] for name, x in actions.items()}


def _total(
    losses: Tensors, batch: Batch, spec: EnvSpec, config: MADDPGConfig
) -> tuple[tf.Tensor, tf.Tensor]:
    """From [P, B] losses: the sum of each network's mean, and the mean over agents."""
    total = mean = tf.constant(0.0)
    for group in spec.groups:
        weight = batch.weight * flags(batch.observation, group.name, ACTING)
        own = tf.reduce_mean(weight * losses[group.name])
        total += own * (config.members(group) or 1)
        mean += own * len(group.players) / len(spec.players)
    return total, mean


def td_targets(
    target: Networks, batch: Batch, count: tf.Tensor, spec: EnvSpec, config: MADDPGConfig
) -> Tensors:
    """y_i = r_i + gamma Q'_i(x', mu'_1(o'_1), ..., mu'_N(o'_N)): equation 6.

    The noise on target actions and the lowest of several critics are MATD3's.
    """
    later = batch.next_observation
    actions = target.actor.choose(target.actor(later), later, count, "target")
    for name, head in target.actor.heads.items():
        if config.target_policy_noise and head.boxes.size:
            normal = head.noise("normal", head.boxes.size, count, actions[name].shape[1], "target")
            most = config.target_noise_clip
            noise = tf.clip_by_value(config.target_policy_noise * normal, -most, most)
            noise = tf.pad(noise, [[0, 0], [0, 0], [0, head.choices.size]])
            actions[name] = tf.clip_by_value(actions[name] + noise, -1.0, 1.0)
    values = target.critic(target.critic.encoders(later), masked(actions, later, ALIVE))
    return {
        name: tf.transpose(batch.reward[:, place])
        + batch.discount * flags(later, name, ALIVE) * tf.reduce_min(values[name], axis=0)
        for name, place in spec.places.items()
    }


def critic_loss(
    critics: Critics, batch: Batch, y: Tensors, spec: EnvSpec, config: MADDPGConfig
) -> Loss:
    """L_i = the mean of (Q_i(x, a_1, ..., a_N) - y_i)^2: equation 6, or else its Huber loss."""
    now, delta = batch.observation, config.huber_delta
    actions = masked(critics.by_group(batch.action), now, ACTING)
    q = critics(critics.encoders(now, training=True), actions, training=True)
    errors = {name: q[name] - tf.ensure_shape(y[name], q[name].shape[1:]) for name in y}
    each = {
        name: tf.reduce_sum(huber(error, delta) if delta else tf.square(error), axis=0)
        for name, error in errors.items()
    }
    loss, mean = _total(each, batch, spec, config)
    if config.critic_weight_decay:
        loss += config.critic_weight_decay * half_sum_of_squares(trainable(critics.encoders.blocks))
    metrics = {
        "loss/critic": mean,
        "q/mean": _total({name: x[0] for name, x in q.items()}, batch, spec, config)[1],
        "q/target": _total(y, batch, spec, config)[1],
    }
    error = tf.concat([errors[name][0] * flags(now, name, ACTING) for name in errors], axis=0)
    return Loss(loss, metrics, {"td_error": error})


def actor_loss(
    nets: Networks,
    batch: Batch,
    seen: dict[str, Parts],
    count: tf.Tensor,
    spec: EnvSpec,
    config: MADDPGConfig,
) -> Loss:
    """Minus the mean of Q_i with a_i = mu_i(o_i), whose gradient is that of equation 5.

    The others' actions come from their current actors, where the paper takes the replay's. The two
    penalties keep outputs from growing without bound.

    Args:
        seen: What the critics' encoders make of the batch.
    """
    now = batch.observation
    outputs = nets.actor(now, training=True)
    actions = masked(nets.actor.choose(outputs, now, count, "climb"), now, ACTING)
    losses = {name: -q for name, q in nets.critic.policy_values(seen, actions).items()}
    for name, head in nets.actor.heads.items():
        values, logits = head.split(outputs[name])
        if head.boxes.size:
            losses[name] += config.saturation_penalty * saturation(values)
        if head.choices.size:
            losses[name] += config.logit_penalty * tf.reduce_mean(tf.square(logits), axis=-1)
    loss, mean = _total(losses, batch, spec, config)
    return Loss(loss, {"loss/actor": mean})

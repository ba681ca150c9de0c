"""The target and the loss of QMIX and VDN, beside equation 6 of Rashid et al. (2018).

Tensors are by group, each [P, B, ...]. An agent that is absent adds a value of 0.
"""

from tfddpg.agents.action_head import swap
from tfddpg.algorithms.qmix.networks import TeamQ
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.actions import ILLEGAL
from tfddpg.parts import (
    ACTING,
    ALIVE,
    Batch,
    Loss,
    Tensors,
    flags,
    half_sum_of_squares,
    td_error,
    tf,
    trainable,
    weighted_mean,
)


def greedy(values: Tensors, observation: Tensors) -> Tensors:
    """Each agent's best legal action, one-hot. Together they maximise Q_tot: equation 4."""
    legal = {n: tf.where(swap(observation[f"{n}/{LEGAL}"]), q, ILLEGAL) for n, q in values.items()}
    return {name: tf.one_hot(tf.argmax(q, axis=-1), q.shape[-1]) for name, q in legal.items()}


def chosen(values: Tensors, actions: Tensors, observation: Tensors, flag: str) -> Tensors:
    """The [P, B] values of one-hot actions, for the agents that have this flag."""
    return {
        name: tf.reduce_sum(q * actions[name], axis=-1) * flags(observation, name, flag)
        for name, q in values.items()
    }


def td_target(online: TeamQ, target: TeamQ, batch: Batch, *, double_q: bool) -> tf.Tensor:
    """y = r + gamma Q'_tot(s', u'), where r is the mean over agents, and u' is best by Q'.

    With `double_q` it is the best by Q (van Hasselt et al. 2016).
    """
    later = batch.next_observation
    values, seen = target(later)
    best = greedy(online(later)[0] if double_q else values, later)
    total = target.total(chosen(values, best, later, ALIVE), later, seen)
    return tf.reduce_mean(batch.reward, axis=1) + batch.discount * total


def q_loss(
    team: TeamQ, batch: Batch, actions: Tensors, y: tf.Tensor, *, length: int, weight_decay: float
) -> Loss:
    """The mean of (y - Q_tot(s, u))^2."""
    now = batch.observation
    values, seen = team(now, length, training=True)
    q = team.total(chosen(values, actions, now, ACTING), now, seen)
    error = td_error(y, q)
    loss = weighted_mean(tf.square(error), batch.weight)
    if weight_decay:
        loss += weight_decay * half_sum_of_squares(trainable(team.blocks))
    metrics = {"loss/critic": loss, "q/mean": tf.reduce_mean(q), "q/target": tf.reduce_mean(y)}
    return Loss(loss, metrics, {"td_error": error})

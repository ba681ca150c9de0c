"""AlphaZero's loss, beside equation 1 of Silver et al. (2018), and its value targets."""

from typing import NamedTuple

from tfddpg.algorithms.alphazero.networks import Network
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.actions import ILLEGAL
from tfddpg.parts import Loss, Tensors, tf


class Targets(NamedTuple):
    """What is learnt from B positions. Rewards and values begin with the mover's."""

    policy: tf.Tensor  # [B, A] pi, from the search
    value: tf.Tensor  # [B, P] z
    action: tf.Tensor  # [B]; this and the next two are only for an auxiliary
    reward: tf.Tensor  # [B, P]
    terminated: tf.Tensor  # [B]


class Sample(NamedTuple):
    """B positions."""

    targets: Targets
    weight: tf.Tensor  # [B]
    observation: Tensors
    following: Tensors  # after the action, if an auxiliary needs it


def value_targets(steps: Tensors, inside: tf.Tensor, gamma: float, td_lambda: float) -> tf.Tensor:
    """[B, P] z by seat, from the [N, B, ...] steps that follow each position.

    The paper's z is the game's outcome. Here it is a mixture of that and of the later searches'
    values v: z = (1 - c) v + c (r + gamma z'), where c is `td_lambda` times the chance that the
    search gave the move that was played. So a position is not blamed for an exploring move.

    Args:
        inside: [N, B] whether a step is of the same game. The last such has only its v.
    """
    ended = steps["terminated"] > 0
    is_known = ended | tf.concat([inside[1:], tf.zeros_like(inside[:1])], axis=0)
    played = tf.one_hot(tf.cast(steps["action"], tf.int32), steps["policy"].shape[-1])
    trust = td_lambda * tf.reduce_sum(played * steps["policy"], axis=-1)
    trust = tf.where(is_known, trust, 0.0)[..., None]
    reach = tf.math.cumprod(tf.where(ended[..., None], 0.0, gamma * trust), exclusive=True)
    return tf.reduce_sum(reach * ((1 - trust) * steps["value"] + trust * steps["rewards"]), axis=0)


def alphazero_loss(network: Network, sample: Sample, *, vf_coef: float) -> Loss:
    """l_v(z, v) - pi log p. Illegal moves have no part in p, and values are distributions."""
    targets, share = sample.targets, sample.weight / sample.weight.shape[0]
    logits, values = network(sample.observation, training=True)
    log_p = tf.nn.log_softmax(tf.where(sample.observation[LEGAL], logits, ILLEGAL))
    policy = -tf.reduce_sum(share[:, None] * targets.policy * log_p)
    value = tf.reduce_sum(
        share * tf.reduce_mean(network.support.loss(values, targets.value), axis=1)
    )
    own = network.support.decode(values[:, 0])
    metrics = {"loss/policy": policy, "loss/value": value, "value/mean": tf.reduce_mean(own)}
    return Loss(policy + vf_coef * value, metrics, {"td_error": own - targets.value[:, 0]})

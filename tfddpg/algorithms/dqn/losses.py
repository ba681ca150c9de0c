"""DQN's target and loss, beside algorithm 1 of Mnih et al. (2015).

Each action has M quantiles, as in Dabney et al. (2018). With M = 1, that is just its value Q.
"""

from tfddpg.algorithms.dqn.networks import QNetwork
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.actions import ILLEGAL
from tfddpg.parts import (
    Batch,
    Loss,
    half_sum_of_squares,
    huber,
    quantile_huber,
    td_error,
    tf,
    trainable,
    weighted_mean,
)


def of_action(quantiles: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """[B, M] from [B, A, M], for [B, A] one-hot actions."""
    return tf.reduce_sum(quantiles * action[:, :, None], axis=1)


def greedy(quantiles: tf.Tensor, legal: tf.Tensor) -> tf.Tensor:
    """[B, A] one-hot: the legal action with the highest mean."""
    q = tf.where(legal, tf.reduce_mean(quantiles, axis=2), ILLEGAL)
    return tf.one_hot(tf.argmax(q, axis=1), q.shape[1])


def td_target(online: QNetwork, target: QNetwork, batch: Batch, *, double_q: bool) -> tf.Tensor:
    """y = r + gamma Q'(s', a'), shaped [B, M], where a' is the best legal action by Q'.

    With `double_q` it is the best by Q (van Hasselt et al. 2016).
    """
    later = batch.next_observation
    quantiles = target.quantiles(later)
    best = greedy(online.quantiles(later) if double_q else quantiles, later[LEGAL])
    return batch.reward[:, None] + batch.discount[:, None] * of_action(quantiles, best)


def q_loss(network: QNetwork, batch: Batch, y: tf.Tensor, *, weight_decay: float) -> Loss:
    """The Huber loss of y - Q(s, a), or the quantile Huber loss summed over the quantiles."""
    quantiles = of_action(network.quantiles(batch.observation, training=True), batch.action)
    q, wanted, count = tf.reduce_mean(quantiles, axis=1), tf.reduce_mean(y, axis=1), y.shape[1]
    error = td_error(wanted, q)
    each = huber(error, 1.0) if count == 1 else count * quantile_huber(quantiles, y)
    loss = weighted_mean(each, batch.weight)
    if weight_decay:
        loss += weight_decay * half_sum_of_squares(trainable(network.weights))
    metrics = {"loss/critic": loss, "q/mean": tf.reduce_mean(q), "q/target": tf.reduce_mean(y)}
    return Loss(loss, metrics, {"td_error": error})

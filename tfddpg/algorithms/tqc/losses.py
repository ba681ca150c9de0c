"""TQC's target and critic loss, beside section 3 of Kuznetsov et al. (2020).

The losses of the actor and the temperature are SAC's, with Q as the mean of all N x M quantiles.
"""

from tfddpg.algorithms.sac.losses import Normal, draw
from tfddpg.algorithms.sac.networks import Actor
from tfddpg.algorithms.tqc.networks import QuantileCritics
from tfddpg.parts import (
    Batch,
    Loss,
    half_sum_of_squares,
    quantile_huber,
    td_error,
    tf,
    trainable,
    weighted_mean,
)


def td_target(
    actor: Actor,
    target: QuantileCritics,
    batch: Batch,
    alpha: tf.Tensor,
    normal: Normal,
    *,
    dropped: int,
) -> tf.Tensor:
    """y_i = r + gamma (z_(i)(s', a') - alpha log pi(a' | s')), shaped [B, N (M - dropped)].

    The z_(i) are the lowest of all the target critics' quantiles.
    """
    later = batch.next_observation
    action, log_p = draw(actor, actor.forward(actor.encoder(later)), normal)
    critics = tf.unstack(target.quantiles(target.encoder(later), action))
    pooled = tf.sort(tf.concat(critics, axis=-1))
    kept = pooled[:, : pooled.shape[1] - len(critics) * dropped]
    return batch.reward[:, None] + batch.discount[:, None] * (kept - alpha * log_p[:, None])


def critic_loss(
    critics: QuantileCritics, batch: Batch, y: tf.Tensor, *, weight_decay: float
) -> Loss:
    """The mean of the quantile Huber loss of each critic's quantiles against every y_i."""
    features = critics.encoder(batch.observation, training=True)
    quantiles = critics.quantiles(features, batch.action, training=True)
    loss = tf.reduce_mean(weighted_mean(quantile_huber(quantiles, y), batch.weight))
    if weight_decay:
        loss += weight_decay * half_sum_of_squares(trainable(critics.weights))
    q, wanted = tf.reduce_mean(quantiles, axis=-1), tf.reduce_mean(y, axis=-1)
    metrics = {"loss/critic": loss, "q/mean": tf.reduce_mean(q), "q/target": tf.reduce_mean(y)}
    return Loss(loss, metrics, {"td_error": td_error(wanted, q), "features": features})

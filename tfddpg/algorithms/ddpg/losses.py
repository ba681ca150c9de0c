"""DDPG's losses, beside algorithm 1 of Lillicrap et al. (2016).

A batch holds B transitions (s, a, r, s'). Its `discount` is gamma, or 0 where the task ended, and
its `weight` is 1 unless the replay is prioritised. With `n_steps` above 1, r is the discounted sum
of n rewards, s' the state after them, and `discount` gamma to the n.
"""

import numpy as np

from tfddpg.algorithms.ddpg.networks import Features, Networks
from tfddpg.ops.losses import saturation
from tfddpg.parts import (
    Batch,
    Loss,
    QFunction,
    half_sum_of_squares,
    td_error,
    tf,
    trainable,
    weighted_mean,
)


def td_target(target: Networks, batch: Batch, next_features: Features) -> tf.Tensor:
    """y = r + gamma Q'(s', mu'(s')): equation 5, with the target networks. Its shape is [B]."""
    next_action = target.actor.action(next_features.actor)
    next_value = target.critic.q(next_features.critic, next_action)[0]
    return batch.reward + batch.discount * next_value


def critic_loss(critic: QFunction, batch: Batch, y: tf.Tensor, *, weight_decay: float) -> Loss:
    """L = the mean of (y - Q(s, a))^2: equation 4. The weight decay is that of section 7.

    Several Q functions, as TD3 has, each add their own. With `critic_bins`, a cross-entropy takes
    the place of the square.
    """
    features = critic.encoder(batch.observation, training=True)
    q, each = critic.fit(features, batch.action, y)
    loss = tf.reduce_sum(weighted_mean(each, batch.weight))
    if weight_decay:
        loss += weight_decay * half_sum_of_squares(trainable(critic.weights))
    metrics = {"loss/critic": loss, "q/mean": tf.reduce_mean(q), "q/target": tf.reduce_mean(y)}
    return Loss(loss, metrics, {"td_error": td_error(y, q), "features": features})


def actor_loss(
    online: Networks,
    batch: Batch,
    features: tf.Tensor,
    *,
    action_penalty: float,
    saturation_penalty: float,
    neutral: np.ndarray,
) -> Loss:
    """Minus the mean of Q(s, mu(s)). Its gradient is the policy gradient of equation 6.

    The two penalties are not in the paper, and a weight of 0 leaves each out.

    Args:
        features: The critic's for s, from its own step, so that its encoder need not run again.
        neutral: Where in [-1, 1] the task's action 0 lies.
    """
    actor = online.actor
    own = features if online.share_encoder else actor.encoder(batch.observation, training=True)
    before_tanh = actor.before_tanh(own, training=True)
    action = tf.tanh(before_tanh)
    q = online.critic.q(features, action, first_only=True)[0]
    if action_penalty:
        effort = (action - neutral) / (1 + np.abs(neutral))
        q -= action_penalty * tf.reduce_sum(tf.square(effort), axis=-1)
    if saturation_penalty:
        q -= saturation_penalty * saturation(before_tanh)
    return Loss(-weighted_mean(q, batch.weight), outputs={"action": action, "q": q})

"""TD3's target, beside algorithm 1 of Fujimoto et al. (2018). Its two losses are DDPG's."""

from tfddpg.algorithms.ddpg.networks import Features, Networks
from tfddpg.parts import Batch, tf


def td_target(
    target: Networks,
    batch: Batch,
    next_features: Features,
    normal: tf.Tensor,
    *,
    sigma: float,
    clip: float,
) -> tf.Tensor:
    """y = r + gamma min_i Q'_i(s', mu'(s') + clipped noise): equations 10 and 14.

    Args:
        normal: [B, A] standard normal numbers.
    """
    noise = tf.clip_by_value(sigma * normal, -clip, clip)
    next_action = tf.clip_by_value(target.actor.action(next_features.actor) + noise, -1.0, 1.0)
    next_value = tf.reduce_min(target.critic.q(next_features.critic, next_action), axis=0)
    return batch.reward + batch.discount * next_value

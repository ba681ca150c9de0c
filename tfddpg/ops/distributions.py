"""Distributions over actions."""

import math

from tfddpg.ops.backend import tf

LOG_STD_RANGE = (-20.0, 2.0)
SLOPE_FLOOR = 1e-6  # both as in Stable-Baselines3


def squashed_normal(
    mean: tf.Tensor, log_std: tf.Tensor, normal: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`tanh` of a Gaussian sample, and its log-density (Haarnoja et al. 2018, appendix C).

    Args:
        mean, log_std: [B, A]. `log_std` is clipped to `LOG_STD_RANGE`.
        normal: [B, A] standard normal numbers.

    Returns:
        The [B, A] action and its [B] log-density, which stays finite however far tanh saturates.
    """
    log_std = tf.clip_by_value(log_std, *LOG_STD_RANGE)
    u = mean + tf.exp(log_std) * normal
    gaussian = -0.5 * tf.square(normal) - log_std - 0.5 * math.log(2 * math.pi)
    slope = 4 * tf.sigmoid(2 * u) * tf.sigmoid(-2 * u)  # 1 - tanh(u)^2, without the cancellation
    return tf.tanh(u), tf.reduce_sum(gaussian - tf.math.log(slope + SLOPE_FLOOR), axis=-1)

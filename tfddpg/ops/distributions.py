"""Distributions over actions."""

import math

from tfddpg.ops.actions import ILLEGAL
from tfddpg.runtime.backend import tf

LOG_STD_RANGE = (-20.0, 2.0)
FLOOR = 1e-6  # under tanh's slope and gSDE's variance. Both constants are Stable-Baselines3's.
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def normal_log_density(standardised: tf.Tensor, log_std: tf.Tensor) -> tf.Tensor:
    """[B] log-density of a Gaussian at [B, A] `(x - mean) / std`."""
    return tf.reduce_sum(-0.5 * tf.square(standardised) - log_std - _HALF_LOG_TWO_PI, axis=-1)


def normal_entropy(log_std: tf.Tensor) -> tf.Tensor:
    """The entropy of a Gaussian, summed over the last axis."""
    return tf.reduce_sum(0.5 + _HALF_LOG_TWO_PI + log_std, axis=-1)


def log_tanh_slope(unsquashed: tf.Tensor) -> tf.Tensor:
    """[B] what squashing [B, A] takes off a log-density. Finite however far tanh saturates."""
    slope = 4 * tf.sigmoid(2 * unsquashed) * tf.sigmoid(-2 * unsquashed)  # 1 - tanh^2, stably
    return tf.reduce_sum(tf.math.log(slope + FLOOR), axis=-1)


def squashed_normal(
    mean: tf.Tensor, log_std: tf.Tensor, normal: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`tanh` of a Gaussian sample, and its log-density (Haarnoja et al. 2018, appendix C).

    Args:
        mean, log_std: [B, A].
        normal: [B, A] standard normal numbers.

    Returns:
        The [B, A] action and its [B] log-density.
    """
    unsquashed = mean + tf.exp(log_std) * normal
    return tf.tanh(unsquashed), normal_log_density(normal, log_std) - log_tanh_slope(unsquashed)


def sde_log_std(latent: tf.Tensor, log_std: tf.Tensor) -> tf.Tensor:
    """[B, A] log standard deviation of [B, H] features times a matrix with [H, A] `log_std`."""
    return 0.5 * tf.math.log(tf.matmul(tf.square(latent), tf.exp(2 * log_std)) + FLOOR)


def categorical(table: tf.Tensor, picks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[B] log-probability of [B, D] `picks` under [B, D, N] logits, and the [B] entropy."""
    log_p = tf.nn.log_softmax(table)
    picked = tf.equal(picks[..., None], tf.range(table.shape[-1], dtype=picks.dtype))
    return (
        tf.reduce_sum(tf.where(picked, log_p, 0.0), axis=[-2, -1]),
        -tf.reduce_sum(tf.exp(log_p) * log_p, axis=[-2, -1]),
    )


def categorical_kl(log_p: tf.Tensor, log_q: tf.Tensor) -> tf.Tensor:
    """[B] KL(p, q) of [B, D, N] log-probabilities, summed over the D choices."""
    return tf.reduce_sum(tf.exp(log_p) * (log_p - log_q), axis=[-2, -1])


def uniform_like(log_p: tf.Tensor) -> tf.Tensor:
    """The log-probabilities of uniform choices among the same legal options."""
    return tf.nn.log_softmax(tf.where(log_p > ILLEGAL / 2, 0.0, ILLEGAL))

"""Losses. Shapes are checked while tracing, because a silent broadcast still "learns"."""

from collections.abc import Iterable

from tfddpg.runtime.backend import tf


def td_error(target: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
    """`value - target`, for a [B] target that takes no gradient and [B] or [K, B] values."""
    if target.shape.rank != 1 or not target.shape.is_compatible_with(value.shape[-1:]):
        raise ValueError(f"A target of shape {target.shape} does not fit values of {value.shape}.")
    return value - tf.stop_gradient(target)


def weighted_mean(values: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
    """The mean over the last axis of `weight * values`. A weight of 0 leaves a sample out."""
    return tf.reduce_mean(weight * values, axis=-1)


def saturation(unsquashed: tf.Tensor) -> tf.Tensor:
    """[B] squared distance of [B, A] from the range -2.5 to 2.5, where tanh reaches 0.987."""
    return tf.reduce_sum(tf.square(tf.nn.relu(tf.abs(unsquashed) - 2.5)), axis=-1)


def half_sum_of_squares(tensors: Iterable[tf.Tensor]) -> tf.Tensor:
    """The L2 penalty whose gradient is the weights themselves."""
    return tf.add_n([tf.nn.l2_loss(tensor) for tensor in tensors])


def standardised(advantage: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
    """[B] in sample standard deviations from the mean of those with weight 1. One alone is kept.

    The columns of [B, N] are standardised apart.
    """
    count = tf.reduce_sum(weight, axis=0)
    centred = advantage - tf.reduce_sum(weight * advantage, axis=0) / tf.maximum(count, 1.0)
    variance = tf.reduce_sum(weight * tf.square(centred), axis=0) / tf.maximum(count - 1, 1.0)
    return tf.where(count > 1, centred / (tf.sqrt(variance) + 1e-8), advantage)


def huber(error: tf.Tensor, delta: float | None) -> tf.Tensor:
    """Half the square of an error up to `delta`, and a straight line beyond."""
    if delta is None:
        return 0.5 * tf.square(error)
    inner = tf.clip_by_value(error, -delta, delta)
    return inner * (error - 0.5 * inner)


def quantile_huber(quantiles: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
    """The [..., B] mean loss of [..., B, M] quantiles against [B, K] samples (Dabney et al. 2018).

    Quantile m stands for the fraction (m + 1/2) / M, and the samples take no gradient.
    """
    count = quantiles.shape[-1]
    fraction = (tf.range(count, dtype=tf.float32) + 0.5) / count
    error = tf.stop_gradient(samples)[:, :, None] - quantiles[..., None, :]
    weight = tf.where(error < 0, 1 - fraction, fraction)
    return tf.reduce_mean(weight * huber(error, 1.0), axis=(-2, -1))


def explained_variance(value: tf.Tensor, advantage: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """How much of the variance of `value + advantage` the values foretold. `share` sums to 1."""
    spread, unexplained = (
        tf.reduce_sum(share * tf.square(x - tf.reduce_sum(share * x)))
        for x in (value + advantage, advantage)
    )
    return tf.math.divide_no_nan(spread - unexplained, tf.where(spread > 1e-12, spread, 0.0))


def value_metrics(
    value: tf.Tensor, advantage: tf.Tensor, weight: tf.Tensor
) -> dict[str, tf.Tensor]:
    """What is logged of a rollout's values. A weight of 0 leaves a step out."""
    share = weight / tf.maximum(tf.reduce_sum(weight), 1.0)
    return {
        "value/mean": tf.reduce_sum(share * value),
        "value/explained_variance": explained_variance(value, advantage, share),
    }


def clipped_surrogate(ratio: tf.Tensor, advantage: tf.Tensor, clip: tf.Tensor) -> tf.Tensor:
    """[B] PPO's policy loss (Schulman et al. 2017, equation 7, negated)."""
    ratio.shape.assert_is_compatible_with(advantage.shape)
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)

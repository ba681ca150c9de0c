"""TD3+BC's actor loss, beside equation 5 of Fujimoto & Gu (2021). The critic's is TD3's."""

from tfddpg.parts import Batch, Loss, tf, weighted_mean


def actor_loss(td3: Loss, batch: Batch, *, alpha: float) -> Loss:
    """-lambda Q(s, pi(s)) + (pi(s) - a)^2, with lambda = alpha / mean |Q|.

    Args:
        td3: TD3's own loss, -Q(s, pi(s)), which also gives the `action` and its `q`.
    """
    size = tf.stop_gradient(tf.reduce_mean(tf.abs(td3.outputs["q"])))
    distance = tf.reduce_mean(tf.square(td3.outputs["action"] - batch.action), axis=-1)
    return Loss(alpha / tf.maximum(size, 1e-6) * td3.value + weighted_mean(distance, batch.weight))

"""A2C's loss, beside algorithm S3 of Mnih et al. (2016)."""

from tfddpg.algorithms.ppo.losses import Evaluated, Old
from tfddpg.parts import Loss, standardised, td_error, tf


def a2c_loss(
    new: Evaluated,
    old: Old,
    weight: tf.Tensor,
    *,
    vf_coef: float,
    ent_coef: tf.Tensor,
    normalize_advantage: bool,
) -> Loss:
    """-log pi(a | s) A + c1 (R - V(s))^2 - c2 H(pi(s)), where R = A + V. Each tensor is [B].

    Args:
        weight: 0 for padding, else 1.
    """
    advantage = standardised(old.advantage, weight) if normalize_advantage else old.advantage
    share = weight / tf.maximum(tf.reduce_sum(weight), 1.0)
    actor = -tf.reduce_sum(share * new.log_p * advantage)
    critic = tf.reduce_sum(share * tf.square(td_error(old.value + old.advantage, new.value)))
    entropy = tf.reduce_sum(share * new.entropy)
    metrics = {"loss/actor": actor, "loss/critic": critic, "policy/entropy": entropy}
    return Loss(actor + vf_coef * critic - ent_coef * entropy, metrics)

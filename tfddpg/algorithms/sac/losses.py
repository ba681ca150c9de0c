"""SAC's losses, beside Haarnoja et al. (2018), "Soft Actor-Critic Algorithms and Applications".

For discrete actions the expectations are exact (Christodoulou 2019). `normal(shape)` gives standard
normal numbers.
"""

import math
from collections.abc import Callable

from tfddpg.algorithms.sac.networks import Actor, Networks
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.distributions import sde_log_std
from tfddpg.parts import (
    Batch,
    Loss,
    QFunction,
    Tensors,
    half_sum_of_squares,
    squashed_normal,
    td_error,
    tf,
    trainable,
    weighted_mean,
)

Normal = Callable[[tf.TensorShape], tf.Tensor]


def draw(actor: Actor, results: Tensors, normal: Normal) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, A] continuous actions a ~ pi, and [B] log pi(a | s). `results` are the actor's."""
    mean, log_std = actor.gaussian(results)
    if not actor.use_sde:
        return squashed_normal(mean, log_std, normal(mean.shape))
    matrix = tf.exp(log_std) * normal(log_std.shape)
    log_std = sde_log_std(results["latent"], log_std)
    return squashed_normal(mean, log_std, tf.matmul(results["latent"], matrix) * tf.exp(-log_std))


def _q_and_entropy(
    actor: Actor,
    results: Tensors,
    critic: QFunction,
    features: tf.Tensor,
    observation: Tensors,
    normal: Normal,
) -> tuple[tf.Tensor, tf.Tensor]:
    """[B] min_i Q_i(s, a) and [B] -log pi(a | s), for a ~ pi. `results` are the actor's."""
    numbers, log_density = draw(actor, results, normal) if actor.action_size else (None, 0.0)
    if not actor.choices.size:
        return tf.reduce_min(critic.q(features, numbers), axis=0), -log_density
    table = actor.choices.table(actor.logits(results), observation[LEGAL])
    log_p = critic.by_combination(actor.choices.untable(tf.nn.log_softmax(table)))
    p, q = tf.exp(log_p), tf.reduce_min(critic.of_each_choice(features, numbers), axis=0)
    return tf.reduce_sum(p * q, axis=-1), -tf.reduce_sum(p * log_p, axis=-1) - log_density


def td_target(nets: Networks, batch: Batch, alpha: tf.Tensor, normal: Normal) -> tf.Tensor:
    """y = r + gamma (Q'(s', a') - alpha log pi(a' | s')): equations 3 and 5."""
    later, critic = batch.next_observation, nets.target_critic
    features, results = critic.encoder(later), nets.actor.forward(nets.actor.encoder(later))
    q, entropy = _q_and_entropy(nets.actor, results, critic, features, later, normal)
    return batch.reward + batch.discount * (q + alpha * entropy)


def critic_loss(critic: QFunction, batch: Batch, y: tf.Tensor, *, weight_decay: float) -> Loss:
    """J_Q = the mean of (Q(s, a) - y)^2 / 2, for each Q function: equation 5.

    With `critic_bins`, a cross-entropy takes the place of the square.
    """
    features = critic.encoder(batch.observation, training=True)
    q, each = critic.fit(features, batch.action, y)
    loss = 0.5 * tf.reduce_sum(weighted_mean(each, batch.weight))
    if weight_decay:
        loss += weight_decay * half_sum_of_squares(trainable(critic.weights))
    metrics = {"loss/critic": loss, "q/mean": tf.reduce_mean(q), "q/target": tf.reduce_mean(y)}
    return Loss(loss, metrics, {"td_error": td_error(y, q), "features": features})


def actor_loss(
    nets: Networks,
    batch: Batch,
    features: tf.Tensor,
    alpha: tf.Tensor,
    normal: Normal,
    imitation: tf.Tensor | None = None,
) -> Loss:
    """J_pi = the mean of alpha log pi(a | s) - Q(s, a), with a reparameterised: equation 9.

    Args:
        features: The critic's for s, from its own step, so that its encoder need not run again.
        imitation: [B] weights of the squared distance from the batch's actions, in units of the
            mean size of Q, as in TD3+BC (Fujimoto & Gu 2021).
    """
    actor, now = nets.actor, batch.observation
    own = features if actor.encoder is nets.critic.encoder else actor.encoder(now, training=True)
    results = actor.forward(own, training=True)
    q, entropy = _q_and_entropy(actor, results, nets.critic, features, now, normal)
    loss = -weighted_mean(q + alpha * entropy, batch.weight)
    if imitation is not None:
        distance = tf.reduce_mean(tf.square(draw(actor, results, normal)[0] - batch.action), -1)
        size = tf.stop_gradient(tf.reduce_mean(tf.abs(q)))
        loss += size * weighted_mean(imitation * distance, batch.weight)
    metrics = {"loss/actor": loss, "policy/entropy": tf.reduce_mean(entropy)}
    return Loss(loss, metrics, {"entropy": entropy})


def target_entropy(actor: Actor, observation: Tensors, given: float | None) -> tf.Tensor | float:
    """By default -1 for each number (appendix D), and half of each uniform choice's entropy."""
    if not actor.choices.size:
        return -actor.action_size if given is None else given
    legal = tf.split(tf.cast(observation[LEGAL], tf.float32), actor.choices.counts, axis=1)
    most = sum(tf.math.log(tf.reduce_sum(each, axis=1)) for each in legal)
    if given is None:
        return 0.5 * most - actor.action_size
    return tf.minimum(given, most + actor.action_size * math.log(2))


def temperature_loss(
    log_alpha: tf.Tensor, entropy: tf.Tensor, target: tf.Tensor | float, weight: tf.Tensor
) -> Loss:
    """J = log(alpha) times the mean surplus of entropy.

    It is equation 18 with log(alpha) in place of alpha, as in Stable-Baselines3.
    """
    return Loss(log_alpha * tf.stop_gradient(weighted_mean(entropy - target, weight)))

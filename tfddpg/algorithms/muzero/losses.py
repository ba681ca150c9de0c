"""MuZero's unrolled loss, beside equation 1 and appendix G of Schrittwieser et al. (2020).

B sequences are unrolled for K steps. After a true end, the model learns that no action has a reward
or a value, unless it leaves the end to its rules.
"""

from typing import NamedTuple

from tfddpg.algorithms.muzero.networks import THE_END, Model
from tfddpg.data.sequences import Window
from tfddpg.nn.inputs import LEGAL
from tfddpg.parts import Loss, Tensors, tf


class Sample(NamedTuple):
    """B sequences."""

    window: Window
    weight: tf.Tensor  # [B]
    observation: Tensors  # [B, ...] of the first position
    bootstraps: Tensors  # [(K + 1) * B, ...] after the steps in `window.last`
    following: Tensors  # [K * B, ...] after each action, if anything needs them


def halve_gradient(x: tf.Tensor) -> tf.Tensor:
    """The same values, with half the gradient."""
    return 0.5 * x + 0.5 * tf.stop_gradient(x)


def value_targets(
    target: Model, sample: Sample, *, from_search: bool, largest_return: tf.Tensor | float
) -> tf.Tensor:
    """[K + 1, B] z: the next n rewards, and then the target network's value (appendix H).

    With `from_search`, the stored search's value takes its place wherever there is one. That is
    clipped, because a search adds up the errors of learnt rewards.
    """
    window = sample.window
    _, _, later = target.root(target.represent(sample.bootstraps))
    later = tf.reshape(later, window.known.shape)
    if from_search:
        searched = tf.clip_by_value(window.searched, -largest_return, largest_return)
        later = tf.where(window.has_search, searched, later)
    return window.known + window.discount * later


def _total(weight: tf.Tensor, losses: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.reshape(weight, losses.shape) * losses)


def _learnt(model: Model, window: Window) -> tf.Tensor:
    """[K + 1, B] the positions that have targets."""
    return window.real | window.over if model.absorbs else window.real


def rules_loss(
    model: Model, sample: Sample, states: list[tf.Tensor], actions: tf.Tensor, share: tf.Tensor
) -> tf.Tensor:
    """Cross-entropies of what follows each real move, and of which moves are then legal."""
    window = sample.window
    before, after = tf.concat(states[:-1], axis=0), tf.concat(states[1:], axis=0)
    follows, legal = model.rules(before, tf.reshape(actions, [-1]), after)
    came = tf.where(window.over[1:], THE_END, tf.cast(window.again, tf.int32))
    wrong = -tf.reduce_sum(
        tf.one_hot(tf.reshape(came, [-1]), THE_END + 1) * tf.nn.log_softmax(follows), axis=1
    )
    masks = tf.cast(sample.following[LEGAL], tf.float32)
    illegal = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(masks, legal), axis=1)
    known, goes_on = _learnt(model, window)[:-1], window.real[:-1] & ~window.over[1:]
    weights = (share * tf.cast(flags, tf.float32) for flags in (known, goes_on))
    return tf.add_n(list(map(_total, weights, (wrong, illegal))))


def muzero_loss(
    model: Model,
    sample: Sample,
    z: tf.Tensor,
    any_action: tf.Tensor | None,
    observed_states: tf.Tensor | None,
    *,
    vf_coef: float,
    consistency_coef: float,
) -> Loss:
    """The sum over k of l_p(pi, p) + l_v(z, v) + l_r(u, r), with each unrolled step weighed 1 / K.

    Args:
        any_action: [K, B] actions to unroll with after an episode's end. With None, those that
            follow in the replay do.
        observed_states: The representation of `sample.following`, for the consistency loss.
    """
    window, (steps, size) = sample.window, sample.window.reward.shape
    states, rewards = [model.represent(sample.observation, training=True)], []
    actions = window.action
    if any_action is not None:
        actions = tf.where(window.real[:-1], actions, any_action)
    for k, action in enumerate(tf.unstack(actions)):
        state = halve_gradient(states[-1]) if k else states[0]
        state, reward = model.dynamics(state, action, training=True)
        states.append(state)
        rewards.append(reward)
    logits, values = model.predict(tf.concat(states, axis=0), training=True)

    share = tf.constant([[1.0]] + [[1 / steps]] * steps) * sample.weight / size
    of_position = share * tf.cast(_learnt(model, window), tf.float32)
    of_action = share[1:] * tf.cast(_learnt(model, window)[:-1], tf.float32)
    of_policy = share * tf.cast(window.real, tf.float32) if model.sampler else of_position
    policy = _total(of_policy, model.policy_loss(logits, tf.reshape(window.policy, logits.shape)))
    value = _total(of_position, model.support.loss(values, tf.reshape(z, [-1])))
    paid = tf.reshape(window.reward, [-1])
    reward = _total(of_action, model.support.loss(tf.concat(rewards, axis=0), paid))
    consistency = tf.constant(0.0)
    if observed_states is not None:
        mismatch = model.mismatch(tf.concat(states[1:], axis=0), observed_states)
        observed = tf.cast(window.real[:-1] & ~window.over[1:], tf.float32)
        consistency = _total(share[1:] * observed, mismatch)

    first_value = model.support.decode(values[:size])
    metrics = {
        "loss/policy": policy,
        "loss/value": value,
        "loss/reward": reward,
        "loss/consistency": consistency,
        "value/mean": tf.reduce_mean(first_value),
    }
    loss = tf.add_n([policy, vf_coef * value, reward, consistency_coef * consistency])
    if model.learns_rules:
        metrics["loss/rules"] = rules_loss(model, sample, states, actions, share[1:])
        loss += metrics["loss/rules"]
    return Loss(loss, metrics, {"td_error": first_value - z[0], "value_logits": values})

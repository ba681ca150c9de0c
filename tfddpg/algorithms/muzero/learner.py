"""MuZero's unrolled loss (Schrittwieser et al. 2020, equation 1), and one update."""

from typing import NamedTuple

from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.networks import Model
from tfddpg.algorithms.muzero.policy import SearchPolicy, make_model
from tfddpg.core.records import prefixed
from tfddpg.data.sequences import Window
from tfddpg.nn.layers import standardise
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Saved, Tensors, follow
from tfddpg.ops.backend import tf
from tfddpg.ops.keys import key


class Sample(NamedTuple):
    """`B` sequences, with raw inputs."""

    window: Window
    weight: tf.Tensor  # [B]
    inputs: Tensors  # [B, ...] of the first position
    bootstraps: Tensors  # [(K + 1) * B, ...] after the steps in `window.last`
    following: Tensors  # [K * B, ...] after each action, if the consistency loss needs them


def halve_gradient(x: tf.Tensor) -> tf.Tensor:
    """The same values, with half the gradient."""
    return 0.5 * x + 0.5 * tf.stop_gradient(x)


class MuZeroLearner:
    """After a true end the model learns that no action has a reward or a value."""

    tags = (
        "loss/policy",
        "loss/value",
        "loss/reward",
        "loss/consistency",
        "value/mean",
        "value/clipped",
    )

    def __init__(
        self, policy: SearchPolicy, config: MuZeroConfig, target: Model | None = None
    ) -> None:
        self._policy, self._model, self._config = policy, policy.model, config
        self._target = target or make_model(policy.layout, config)
        Saved(self._target.blocks).restore(Saved(self._model.blocks).state())
        self._adam = Adam(
            self._model.blocks,
            config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            weight_decay=config.weight_decay,
        )
        self.action_size = 1 + self._model.actions  # with the search's policy
        self.weights = prefixed("target", self._target.blocks)
        self.optimiser_state = prefixed("adam", self._adam.variables)

    def value_targets(self, sample: Sample) -> tf.Tensor:
        """[K + 1, B]."""
        window, target = sample.window, self._target
        _, _, later = target.root(target.represent(self._policy.normalise(sample.bootstraps)))
        later = tf.reshape(later, window.known.shape)
        if self._config.bootstrap == "search":
            most = self._config.largest_return  # a search adds up the errors of learnt rewards
            later = tf.where(
                window.has_search, tf.clip_by_value(window.searched, -most, most), later
            )
        return window.known + window.discount * later

    def update(
        self, sample: Sample, count: tf.Tensor, rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """One update. Gives the metrics, and the [B] errors of the first position's value."""
        config, model, window = self._config, self._model, sample.window
        (steps, size), normalise = window.action.shape, self._policy.normalise
        with tf.name_scope("targets"):
            targets = self.value_targets(sample)
            after_end = key(config.seed, "absorbing", count)
            any_action = tf.random.stateless_uniform(
                [steps, size], after_end, 0, model.actions, tf.int32
            )
            actions = tf.where(window.real[:-1], window.action, any_action)
            seen = model.represent(normalise(sample.following)) if config.consistency_coef else None
        share = tf.constant([[1.0]] + [[1 / steps]] * steps) * sample.weight / size
        of_position = share * tf.cast(window.real | window.over, tf.float32)
        of_action = share[1:] * tf.cast((window.real | window.over)[:-1], tf.float32)

        def total(weight: tf.Tensor, losses: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(tf.reshape(weight, losses.shape) * losses)

        with self._adam.tape() as tape:
            states, rewards = [model.represent(normalise(sample.inputs))], []
            for step, action in enumerate(tf.unstack(actions)):
                state, reward = model.move(
                    halve_gradient(states[-1]) if step else states[0], action
                )
                states.append(state)
                rewards.append(reward)
            logits, values = model.predict(tf.concat(states, axis=0))
            wanted = tf.reshape(window.policy, logits.shape) * tf.nn.log_softmax(logits)
            losses = [
                total(of_position, -tf.reduce_sum(wanted, axis=1)),
                total(of_position, model.support.loss(values, tf.reshape(targets, [-1]))),
                total(
                    of_action,
                    model.support.loss(tf.concat(rewards, 0), tf.reshape(window.reward, [-1])),
                ),
                tf.constant(0.0),
            ]
            if seen is not None:  # one minus the cosine of the two, each about its own mean
                alike = tf.reduce_mean(
                    standardise(tf.concat(states[1:], 0)) * standardise(seen), axis=1
                )
                observed = tf.cast(window.real[:-1] & ~window.over[1:], tf.float32)
                losses[3] = total(share[1:] * observed, 1 - alike)
            factors = 1.0, config.vf_coef, 1.0, config.consistency_coef
            loss = tf.add_n([factor * part for factor, part in zip(factors, losses, strict=True)])
        self._adam.apply(self._adam.gradients(tape, loss), rate)
        follow(self._target.blocks, model.blocks, config.tau)
        value = model.support.decode(values[:size])
        beyond = tf.abs(targets[0]) > 1.05 * config.largest_return if values.shape[1] > 1 else [0.0]
        means = [tf.reduce_mean(value), tf.reduce_mean(tf.cast(beyond, tf.float32))]
        return tf.stack([*losses, *means]), value - targets[0]

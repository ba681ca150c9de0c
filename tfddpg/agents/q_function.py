"""Q functions, and networks that have a target copy."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from tfddpg.core.records import prefixed
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.network import Network
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Blocks, soft_update
from tfddpg.ops.losses import td_error
from tfddpg.ops.support import Histogram
from tfddpg.runtime.backend import tf

N = TypeVar("N", bound=Network, covariant=True)


class QFunction(Network):
    """`count` Q functions on one encoder.

    A continuous action joins the features before the torso. For `discrete` ones, which come
    one-hot, each Q function has an output for every action. An action may also be numbers and then
    a one-hot for each of some choices, with so many `options`. There is then an output for every
    combination of those. A subclass may ask for more `outputs`.
    With the setting `critic_bins`, each value is the mean of a `Histogram`.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        actions: int,
        config: Any,
        count: int = 1,
        discrete: bool = False,
        outputs: int = 1,
        options: Sequence[int] = (),
    ) -> None:
        options, bins = [actions] if discrete else options, config.histogram_bins
        self._numbers, self._choices = actions - sum(options), len(options)
        places = np.indices(options).reshape(len(options), math.prod(options))
        rows = [
            np.eye(count, dtype=np.float32)[:, x] for count, x in zip(options, places, strict=True)
        ]
        self._members = np.concatenate(rows) if rows else None  # [options, combinations]
        self._combinations = math.prod(options)
        self._histogram = Histogram(bins) if bins else None
        super().__init__(
            "critic",
            preprocessor,
            config,
            (self._combinations if options else outputs) * (bins or 1),
            shares_encoder=config.shares_encoder,
            joined_inputs=self._numbers,
            members=count,
            output_bound=config.output_init,
        )
        self._gain = 1.0
        if self._numbers and getattr(config, "balance_action", False):
            self._gain = max(1.0, math.sqrt(self.encoder.size / self._numbers))

    def q(
        self,
        features: tf.Tensor,
        action: tf.Tensor,
        *,
        training: bool = False,
        first_only: bool = False,
    ) -> tf.Tensor:
        """[count, B] values for the encoder's features, or [1, B] by the first Q function."""
        return self._mean(self._outputs(features, action, training, first_only))

    def fit(
        self, features: tf.Tensor, action: tf.Tensor, y: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[count, B] values in training, and their losses against the [B] target `y`.

        A loss is the squared error, or with bins the cross-entropy.
        """
        outputs = self._outputs(features, action, True, False)
        q = self._mean(outputs)
        return q, self._histogram.loss(outputs, y) if self._histogram else tf.square(td_error(y, q))

    def of_each_choice(self, features: tf.Tensor, numbers: tf.Tensor | None = None) -> tf.Tensor:
        """[count, B, combinations] values of all discrete actions, beside any [B, N] `numbers`."""
        return self._mean(self._by_choice(features, numbers, False, False))

    def by_combination(self, scores: tf.Tensor) -> tf.Tensor:
        """[B, combinations] sums of the [B, options] scores of each combination's options."""
        return scores if self._choices == 1 else tf.matmul(scores, self._members)

    def _by_choice(
        self, features: tf.Tensor, numbers: tf.Tensor | None, training: bool, first_only: bool
    ) -> tf.Tensor:
        output = self._forward(features, numbers, training, first_only)
        count, width = output.shape[0], output.shape[-1] // self._combinations
        return tf.reshape(output, [count, -1, self._combinations, width])

    def _outputs(
        self, features: tf.Tensor, action: tf.Tensor, training: bool, first_only: bool
    ) -> tf.Tensor:
        with tf.name_scope("critic"):
            if self._choices:
                numbers, one_hots = action[:, : self._numbers], action[:, self._numbers :]
                taken = tf.nn.relu(self.by_combination(one_hots) - (self._choices - 1))
                each = self._by_choice(features, numbers, training, first_only)
                return tf.reduce_sum(each * taken[..., None], axis=-2)
            return self._forward(features, action, training, first_only)

    def _forward(
        self, features: tf.Tensor, numbers: tf.Tensor, training: bool, first_only: bool
    ) -> tf.Tensor:
        if self._numbers:
            features = tf.concat([features, self._gain * numbers], axis=-1)
        return self.layers(features, training, first_only)["output"]

    def _mean(self, outputs: tf.Tensor) -> tf.Tensor:
        return self._histogram.decode(outputs) if self._histogram else outputs[..., 0]

    def q_values(self, observation: dict[str, tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        """[B] values by the first Q function."""
        return self.q(self.encoder(observation), action, first_only=True)[0]


class WithTarget(Generic[N]):
    """A network that is trained, its optimiser, and the target that follows it."""

    def __init__(self, online: N, target: N, learning_rate: float, config: Any) -> None:
        self.online, self.target, self._tau = online, target, config.tau
        self.optimiser = Adam(online.weights, learning_rate, max_grad_norm=config.max_grad_norm)

    @property
    def weights(self) -> Blocks:
        """Those of both, by the names that they are stored under."""
        return self.online.weights | prefixed("target", self.target.weights)

    def soft_update(self, due: tf.Tensor | None = None) -> None:
        """Move the target the share `tau` of the way to the network, unless `due` is false."""
        tau = self._tau if due is None else tf.where(due, self._tau, 0.0)
        soft_update(self.target.weights, self.online.weights, tau)


def make_critic(
    preprocessor: Preprocessor,
    actions: int,
    config: Any,
    count: int = 1,
    *,
    discrete: bool = False,
    options: Sequence[int] = (),
) -> WithTarget[QFunction]:
    """Q functions with their targets."""
    online, target = (
        QFunction(preprocessor, actions, config, count, discrete, options=options) for _ in range(2)
    )
    return WithTarget(online, target, config.critic_learning_rate or config.learning_rate, config)


class Caution:
    """Takes the lower of two targets, as `min_with_online` and `min_after_ending` say.

    Attributes:
        variables: Its state, for the learner's.
    """

    def __init__(self, config: Any) -> None:
        self._is_wanted = config.min_with_online
        self._has_ended = tf.Variable(False, trainable=False) if config.min_after_ending else None
        self.variables = {} if self._has_ended is None else {"has_ended": self._has_ended}

    def __call__(
        self, y: tf.Tensor, by_online: Callable[[], tf.Tensor], discount: tf.Tensor
    ) -> tf.Tensor:
        """[B] targets, from the target critic's `y` and a batch's `discount`."""
        if not self._is_wanted:
            return y
        if self._has_ended is None:
            return tf.minimum(y, by_online())
        has_ended = self._has_ended.assign(self._has_ended | tf.reduce_any(tf.equal(discount, 0)))
        return tf.cond(has_ended, lambda: tf.minimum(y, by_online()), lambda: y)

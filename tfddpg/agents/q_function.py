"""Q functions, and networks that have a target copy."""

from typing import Any, Generic, TypeVar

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
    one-hot, each Q function has an output for every action. A subclass may ask for more `outputs`.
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
    ) -> None:
        self._discrete, self._actions, bins = discrete, actions, config.histogram_bins
        self._histogram = Histogram(bins) if bins else None
        super().__init__(
            "critic",
            preprocessor,
            config,
            (actions if discrete else outputs) * (bins or 1),
            shares_encoder=config.shares_encoder,
            joined_inputs=0 if discrete else actions,
            members=count,
            output_bound=config.output_init,
        )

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

    def of_each_choice(self, features: tf.Tensor) -> tf.Tensor:
        """[count, B, A] values of all the `discrete` actions."""
        return self._mean(self._by_choice(features, False, False))

    def _by_choice(self, features: tf.Tensor, training: bool, first_only: bool) -> tf.Tensor:
        output = self.layers(features, training, first_only)["output"]
        count, width = output.shape[0], output.shape[-1] // self._actions
        return tf.reshape(output, [count, -1, self._actions, width])

    def _outputs(
        self, features: tf.Tensor, action: tf.Tensor, training: bool, first_only: bool
    ) -> tf.Tensor:
        with tf.name_scope("critic"):
            if self._discrete:
                each = self._by_choice(features, training, first_only)
                return tf.reduce_sum(each * action[..., None], axis=-2)
            joined = tf.concat([features, action], axis=-1)
            return self.layers(joined, training, first_only)["output"]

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
    preprocessor: Preprocessor, actions: int, config: Any, count: int = 1, *, discrete: bool = False
) -> WithTarget[QFunction]:
    """Q functions with their targets."""
    online, target = (QFunction(preprocessor, actions, config, count, discrete) for _ in range(2))
    return WithTarget(online, target, config.critic_learning_rate or config.learning_rate, config)

"""MuZero's three functions. A hidden state is [B, H], and rewards and values are logits of bins."""

from abc import ABC, abstractmethod

from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.resnet import ResNet
from tfddpg.nn.weights import Scope, Tensors
from tfddpg.ops.support import Support, bound_state
from tfddpg.runtime.backend import tf

HEAD_BOUND = 1e-3  # so that the first policy is near uniform, and the first values near 0


class Model(ABC):
    """What search and learning use. A subclass has the networks.

    Attributes:
        convolves: Whether its gradient must stay outside XLA loops.
    """

    convolves = False

    def __init__(self, actions: int, config: MuZeroConfig) -> None:
        self.actions, self._bounded = actions, config.bound_state
        self.support = Support(config.largest_return, config.value_bins)
        self._scope = Scope(config.seed, "model")
        self.blocks = self._scope.blocks

    @abstractmethod
    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor: ...

    @abstractmethod
    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]: ...

    @abstractmethod
    def predict(self, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """The logits of the policy, and those of the value."""

    def represent(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        """The state of normalised inputs."""
        with tf.name_scope("representation"):
            state = self._represent(inputs, training)
            return bound_state(state) if self._bounded else state

    def dynamics(
        self, state: tf.Tensor, action: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The state after [B] actions, and the logits of their reward."""
        with tf.name_scope("dynamics"):
            state, reward = self._transition(state, action, training)
            return bound_state(state) if self._bounded else state, reward

    def root(self, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """A state with its policy's logits and its [B] value, as a search begins from them."""
        logits, value = self.predict(state)
        return state, logits, self.support.decode(value)

    def recurrent(
        self, discount: float, state: tf.Tensor, action: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """One step, as a search takes it."""
        state, reward = self.dynamics(state, action)
        discounts = tf.fill(action.shape, float(discount))
        return state, self.support.decode(reward), discounts, *self.root(state)[1:]


class _BuiltIn(Model):
    def _head(self, name: str, inputs: int, outputs: int, config: MuZeroConfig) -> MLP:
        return MLP(self._scope / name, inputs, config.net_arch, outputs, config, HEAD_BOUND)

    def _add_prediction(self, size: int, config: MuZeroConfig) -> None:
        self._prediction = self._head("prediction", size, self.actions + config.value_bins, config)

    def predict(self, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.name_scope("prediction"):
            logits, value = tf.split(self._prediction(state), [self.actions, -1], axis=1)
            return logits, value


class DenseModel(_BuiltIn):
    """The usual encoder, and a dense network for each function. The dynamics add to the state."""

    def __init__(self, preprocessor: Preprocessor, config: MuZeroConfig) -> None:
        super().__init__(preprocessor.options, config)
        scope, size = self._scope / "representation", config.state_size
        self._encoder = Encoder(
            scope / "encoder", preprocessor, config, config.encoder_role("model")
        )
        self._representation = MLP(scope, self._encoder.size, config.net_arch, size, config)
        shape = size + self.actions, config.net_arch, size + config.value_bins
        self._dynamics = MLP(self._scope / "dynamics", *shape, config)
        self._add_prediction(size, config)
        self.convolves = self._encoder.convolves

    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor:
        return self._representation(self._encoder(inputs, training))

    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        # One-hots are small beside a wide state, and would take long to be heard.
        taken = tf.one_hot(action, self.actions, on_value=state.shape[1] ** 0.5 / 2)
        output = self._dynamics(tf.concat([state, taken], axis=1))
        change, reward = tf.split(output, [state.shape[1], -1], axis=1)
        return state + change, reward


class ResidualModel(_BuiltIn):
    """The state keeps the layout of a board or image. Actions and sensors add planes to it."""

    convolves = True

    def __init__(self, preprocessor: Preprocessor, config: MuZeroConfig) -> None:
        super().__init__(preprocessor.options, config)
        ((self._key, self._image),) = preprocessor.images.items()
        channels, *sides = preprocessor.columns[self._key].shape
        blocks = config.filters, config.residual_blocks, config.mixed_precision
        scope = self._scope
        self._representation = ResNet(scope / "representation", (*sides, channels), *blocks)
        self._dynamics = ResNet(scope / "dynamics", self._representation.shape, *blocks)
        size = self._representation.size
        self._sensors = None
        if preprocessor.vector_size:
            self._sensors = MLP(
                scope / "representation/sensors", preprocessor.vector_size, [], size, config
            )
        self._taken = MLP(scope / "dynamics/action", self.actions, [], size, config, 1.0)
        self._reward = self._head("dynamics/reward", size, config.value_bins, config)
        self._add_prediction(size, config)

    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor:
        pixels = tf.cast(tf.transpose(inputs[self._key], [0, 2, 3, 1]), tf.float32)
        pixels = (pixels - self._image.low) / (self._image.high - self._image.low)
        return self._representation(
            pixels, self._sensors(inputs[VECTOR]) if self._sensors else None
        )

    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        planes = tf.reshape(state, [-1, *self._representation.shape])
        state = self._dynamics(planes, self._taken(tf.one_hot(action, self.actions)))
        return state, self._reward(state)

"""MuZero's three functions. A hidden state is [B, H], and rewards and values are logits of bins."""

from abc import ABC, abstractmethod

from tfddpg.agents.search_networks import HEAD_BOUND, BoardEncoder, dense_network
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.sampling import Sampler
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.layers import MLP, standardise
from tfddpg.nn.resnet import ResNet
from tfddpg.nn.weights import Scope
from tfddpg.ops.support import Support, bound_state
from tfddpg.parts import Preprocessor, Tensors, tf

#: What may follow a move. With `learn_rules`, the model gives logits for these, in this order.
OTHER_SIDE, SAME_SIDE, THE_END = range(3)
_RULES_WIDTH = 64


class Model(ABC):
    """What search and learning use. A subclass has the networks.

    Attributes:
        convolves: Whether its gradient must stay outside XLA loops.
        absorbs: Whether it learns states beyond an episode's end, in which nothing is ever paid.
        sampler: With one, an action is a vector of `actions` numbers, and not one of so many.
    """

    convolves, absorbs = False, True

    def __init__(self, actions: int, config: MuZeroConfig, sampler: Sampler | None = None) -> None:
        self.actions, self.sampler = sampler.size if sampler else actions, sampler
        self._bounded = config.bound_state
        self.support = Support(config.largest_return, config.value_bins, config.grow_value_range)
        self._scope = Scope(config.seed, "model")
        self.blocks, self.learns_rules = self._scope.blocks, config.learn_rules

    def _add_rules(self, size: int, config: MuZeroConfig) -> None:
        if self.learns_rules:
            shape = 2 * size, [_RULES_WIDTH], THE_END + 1 + self.actions
            self._rules = MLP(self._scope / "rules", *shape, config, HEAD_BOUND)

    def rules(
        self, state: tf.Tensor, action: tf.Tensor, after: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For a move between two states, logits of what follows it and of each move being legal."""
        with tf.name_scope("rules"):
            output = self._rules(tf.concat([state, after], axis=1))
            return output[:, : THE_END + 1], output[:, THE_END + 1 :]

    def policy_loss(self, logits: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """[B] the cross-entropy of the search's policy."""
        if self.sampler:
            return self.sampler.loss(logits, target)
        return -tf.reduce_sum(target * tf.nn.log_softmax(logits), axis=1)

    def mismatch(self, predicted: tf.Tensor, observed: tf.Tensor) -> tf.Tensor:
        """[B] the consistency loss of Ye et al. (2021): 1 less the cosine of two centred states."""
        return 1 - tf.reduce_mean(standardise(predicted) * standardise(observed), axis=1)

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
        after, reward = self.dynamics(state, action)
        discounts, (_, logits, value) = tf.fill(action.shape[:1], float(discount)), self.root(after)
        if self.learns_rules:
            follows, legal = self.rules(state, action, after)
            chances = tf.nn.softmax(follows)
            discounts *= chances[:, SAME_SIDE] - chances[:, OTHER_SIDE]
            logits += tf.math.log_sigmoid(legal)
        return after, self.support.decode(reward), discounts, logits, value


class _BuiltIn(Model):
    def _add_prediction(self, size: int, config: MuZeroConfig) -> None:
        self._logits = self.sampler.outputs if self.sampler else self.actions
        scope, outputs = self._scope / "prediction", self._logits + config.value_bins
        self._prediction = dense_network(scope, size, outputs, config, HEAD_BOUND)
        self._add_rules(size, config)

    def predict(self, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.name_scope("prediction"):
            logits, value = tf.split(self._prediction(state), [self._logits, -1], axis=1)
            return logits, value

    def _as_vector(self, action: tf.Tensor) -> tf.Tensor:
        return action if self.sampler else tf.one_hot(action, self.actions)


class DenseModel(_BuiltIn):
    """The usual encoder, and a dense network for each function. The dynamics add to the state."""

    def __init__(
        self, preprocessor: Preprocessor, config: MuZeroConfig, sampler: Sampler | None = None
    ) -> None:
        super().__init__(preprocessor.options, config, sampler)
        scope, size = self._scope / "representation", config.state_size
        self._encoder = Encoder(
            scope / "encoder", preprocessor, config, config.encoder_role("model")
        )
        self._representation = dense_network(scope, self._encoder.size, size, config)
        shape = size + self.actions, size + config.value_bins
        self._dynamics = dense_network(self._scope / "dynamics", *shape, config)
        self._add_prediction(size, config)
        self.convolves = self._encoder.convolves

    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor:
        return self._representation(self._encoder(inputs, training))

    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        # Actions are small beside a wide state, and would take long to be heard.
        taken = self._as_vector(action) * (state.shape[1] ** 0.5 / 2)
        output = self._dynamics(tf.concat([state, taken], axis=1))
        change, reward = tf.split(output, [state.shape[1], -1], axis=1)
        return state + change, reward


class ResidualModel(_BuiltIn):
    """The state keeps the layout of a board or image. Actions and sensors add planes to it."""

    convolves = True

    def __init__(
        self, preprocessor: Preprocessor, config: MuZeroConfig, sampler: Sampler | None = None
    ) -> None:
        super().__init__(preprocessor.options, config, sampler)
        scope, blocks = (
            self._scope,
            (config.filters, config.residual_blocks, config.mixed_precision),
        )
        self._representation = BoardEncoder(scope / "representation", preprocessor, config)
        self._dynamics = ResNet(scope / "dynamics", self._representation.shape, *blocks)
        size, bins = self._representation.size, config.value_bins
        self._taken = MLP(scope / "dynamics/action", self.actions, [], size, config, 1.0)
        self._reward = dense_network(scope / "dynamics/reward", size, bins, config, HEAD_BOUND)
        self._add_prediction(size, config)

    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor:
        return self._representation(inputs)

    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        planes = tf.reshape(state, [-1, *self._representation.shape])
        state = self._dynamics(planes, self._taken(self._as_vector(action)))
        return state, self._reward(state)

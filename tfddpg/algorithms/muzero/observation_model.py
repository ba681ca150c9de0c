"""A model whose hidden state is the observation itself, and whose dynamics predict the next one."""

from tfddpg.agents.search_networks import HEAD_BOUND, dense_network
from tfddpg.algorithms.muzero.config import DETECTORS, DYNAMICS_WIDTH, MuZeroConfig
from tfddpg.algorithms.muzero.flags import flag_layout
from tfddpg.algorithms.muzero.networks import THE_END, Model
from tfddpg.nn.inputs import VECTOR
from tfddpg.nn.layers import MLP
from tfddpg.parts import Preprocessor, Tensors, tf

_SURE = 1e-6
#: Gains let a layer's logits move further in one of Adam's steps. An action is one flag of many.
_LOGIT_GAIN, _ACTION_GAIN, _DETECTOR_GAIN = 4.0, 3.0, 8.0
#: A detector starts far below its threshold, and so comes to stand for one rare pattern, such as a
#: line of four. A plain layer of ReLUs overlooks several times as many wins after as many updates.
_THRESHOLD = 6.0


def _flags(state: tf.Tensor) -> tf.Tensor:
    return tf.stop_gradient(tf.sigmoid(state))


class ObservationModel(Model):
    """A state holds the logits of the observation's flags.

    No gradient passes through a state, so the next one is learnt from `mismatch`. The reward and
    the rules are read off the move, and off one layer of detectors on the position after it.

    A last move is followed by no observation, and what is predicted for it may look like a real
    position. So nothing is learnt there, and the rules alone say that the episode has ended.
    """

    absorbs = False

    def __init__(self, preprocessor: Preprocessor, config: MuZeroConfig) -> None:
        super().__init__(preprocessor.options, config)
        self._sources, self._floors = flag_layout(preprocessor)
        self._bounded, self._bins = False, config.value_bins
        scope, size = self._scope / "dynamics", len(self._sources)
        plain, given = config.model_copy(update={"layer_norm": False}), size + self.actions
        self._changes = MLP(scope / "changes", given, [DYNAMICS_WIDTH], 0, plain)
        moved, outputs = given + DYNAMICS_WIDTH, self._bins + THE_END + 1 + self.actions
        self._next = MLP(scope / "next", moved, [], size, plain, HEAD_BOUND)
        self._detectors = MLP(scope / "detectors", size, [], DETECTORS, plain)
        judged = moved + size + DETECTORS
        self._outcome = MLP(scope / "outcome", judged, [], outputs, plain, HEAD_BOUND)
        shape = size, self.actions + self._bins
        self._prediction = dense_network(self._scope / "prediction", *shape, config, HEAD_BOUND)

    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor:
        risen = tf.gather(inputs[VECTOR], self._sources, axis=1) - self._floors
        flags = tf.clip_by_value(risen, _SURE, 1 - _SURE)
        return tf.math.log(flags / (1 - flags))

    def _moved(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """The flags, the action, and a hidden layer that has seen both."""
        taken = tf.one_hot(action, self.actions, on_value=_ACTION_GAIN)
        given = tf.concat([_flags(state), taken], axis=1)
        return tf.concat([given, self._changes(given)], axis=1)

    def _judge(self, moved: tf.Tensor, after: tf.Tensor) -> list[tf.Tensor]:
        """The logits of the reward, of what follows and of the legal moves."""
        found = tf.nn.silu(_DETECTOR_GAIN * self._detectors(_flags(after)) - _THRESHOLD)
        output = self._outcome(tf.concat([moved, _flags(after), found], axis=1))
        return list(tf.split(output, [self._bins, THE_END + 1, self.actions], axis=1))

    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        after = _LOGIT_GAIN * self._next(moved := self._moved(state, action))
        return after, self._judge(moved, after)[0]

    def rules(
        self, state: tf.Tensor, action: tf.Tensor, after: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.name_scope("rules"):
            _, follows, legal = self._judge(self._moved(state, action), after)
            return follows, legal

    def predict(self, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.name_scope("prediction"):
            logits, value = tf.split(self._prediction(_flags(state)), [self.actions, -1], axis=1)
            return logits, value

    def mismatch(self, predicted: tf.Tensor, observed: tf.Tensor) -> tf.Tensor:
        """[B] the cross-entropy of the flags, summed."""
        wrong = tf.nn.sigmoid_cross_entropy_with_logits(_flags(observed), predicted)
        return tf.reduce_sum(wrong, axis=1)

"""The three networks of the ported MuZero, as Keras models."""

from typing import Any

from tfddpg.ports.classes.arguments import require_whole
from tfddpg.runtime.backend import tf

# isort: split
import keras  # after TensorFlow, which then has started quietly

WIDTH = 50


def _layers(inputs: int, hidden_layers: int, outputs: int) -> keras.Sequential:
    hidden = [
        keras.layers.Dense(WIDTH, "relu", kernel_initializer="he_uniform")
        for _ in range(hidden_layers)
    ]
    last = keras.layers.Dense(outputs, kernel_initializer=keras.initializers.VarianceScaling(0.1))
    return keras.Sequential([keras.Input((inputs,)), *hidden, last])


class Representation_Model(keras.Model):  # type: ignore[misc]
    """From [B, num_in] observations to [B, num_hidden] states, through four hidden layers."""

    def __init__(self, num_in: int, num_hidden: int) -> None:
        super().__init__()
        self.num_in, self.num_hidden = require_whole(num_in=num_in, num_hidden=num_hidden)
        self.network, self.built = _layers(self.num_in, 4, self.num_hidden), True

    def call(self, observation: Any) -> tf.Tensor:
        return self.network(observation)


class Dynamics_Model(keras.Model):  # type: ignore[misc]
    """From [B, num_hidden + 1], a state and `action / num_actions`, to a state and a [B] reward."""

    def __init__(self, num_hidden: int, num_actions: int) -> None:
        super().__init__()
        self.num_hidden, self.num_actions = require_whole(
            num_hidden=num_hidden, num_actions=num_actions
        )
        self.network, self.built = _layers(self.num_hidden + 1, 4, self.num_hidden + 1), True

    def call(self, state_and_action: Any) -> tuple[tf.Tensor, tf.Tensor]:
        output = self.network(state_and_action)
        return output[:, :-1], output[:, -1]


class Prediction_Model(keras.Model):  # type: ignore[misc]
    """From [B, num_hidden] states to [B, num_actions] probabilities and [B] values."""

    def __init__(self, num_hidden: int, num_actions: int) -> None:
        super().__init__()
        self.num_hidden, self.num_actions = require_whole(
            num_hidden=num_hidden, num_actions=num_actions
        )
        self.network, self.built = _layers(self.num_hidden, 3, self.num_actions + 1), True

    def call(self, state: Any) -> tuple[tf.Tensor, tf.Tensor]:
        output = self.network(state)
        return tf.nn.softmax(output[:, :-1]), output[:, -1]

"""A user's own Keras model as the encoder."""

import math
from typing import Any

from tfddpg.core.errors import InputError
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.keras_models import KerasWeights, arrange, example_inputs, made_and_built
from tfddpg.nn.weights import Scope, Tensors
from tfddpg.ops.backend import tf


class KerasEncoder:
    """Its output, flattened, is the features."""

    def __init__(self, scope: Scope, layout: Preprocessor, given: Any) -> None:
        model, output = made_and_built(scope, given, example_inputs(layout), "encoder")
        if not tf.is_tensor(output) or output.shape.rank < 2 or output.shape[0] != 2:
            got = tf.nest.map_structure(lambda x: tuple(x.shape), output)
            raise InputError(
                "The encoder should give one tensor of shape [B, features], but for B=2 gave "
                f"{got}."
            )
        self._layout, self._model = layout, KerasWeights(scope, model, "encoder")
        self.size, self.convolves = math.prod(output.shape[1:]), self._model.convolves

    def __call__(self, inputs: Tensors) -> tf.Tensor:
        """[B, size] features."""
        return tf.reshape(self._model(arrange(self._layout, inputs)), [-1, self.size])

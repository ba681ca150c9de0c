"""A user's own Keras model as the encoder."""

import inspect
import math
import random
from functools import cache
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.seeding import derive
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.weights import Param, Scope, Tensors
from tfddpg.ops.backend import tf

_tell_once = cache(notice)  # an agent builds several encoders from one model


class KerasEncoder:
    """Runs the model's layers on weights of our own, so the user's object never changes.

    They start from the model's. A function that makes the model is seeded by the scope's name. The
    model runs as at inference: dropout is off, and batch norm keeps the statistics it came with.
    """

    def __init__(self, scope: Scope, layout: Preprocessor, given: Any) -> None:
        self._layout = layout
        example = self._arrange(
            {k: tf.zeros([2, *c.shape], c.dtype) for k, c in layout.columns.items()}
        )
        python_state = random.getstate()
        random.seed(derive(scope.seed, f"init/{scope.name}"))  # Keras's initialisers draw from it
        try:
            self._model = _model_from(given)
            self.size = _output_size(self._model, example)
        finally:
            random.setstate(python_state)
        model = self._model
        kinds = " ".join(type(layer).__name__ for layer in model._flatten_layers())
        self.convolves = "Conv" in kinds
        _check_weights(model, kinds)
        self._trained = scope.declare(_params(model.trainable_variables))
        self._frozen = (scope / "frozen").declare(
            _params(model.non_trainable_variables), trainable=False
        )

    def _arrange(self, inputs: Tensors) -> Any:
        """The inputs in the observation's own shapes: one tensor, or a dict by dotted name."""
        layout, parts = self._layout, {}
        if layout.flat_shapes:
            sizes = [math.prod(shape) for shape in layout.flat_shapes.values()]
            frames = tf.reshape(inputs[VECTOR], [-1, layout.stack, sum(sizes)])
            stack = [layout.stack] * (layout.stack > 1)
            pieces = zip(layout.flat_shapes.items(), tf.split(frames, sizes, axis=-1), strict=True)
            parts = {
                name: tf.reshape(x, [-1, *stack, *(shape or [1])]) for (name, shape), x in pieces
            }
        for key, image in layout.images.items():
            pixels = tf.cast(tf.transpose(inputs[key], [0, 2, 3, 1]), tf.float32)
            parts[layout.image_leaves[key]] = (pixels - image.low) / (image.high - image.low)
        return parts.get("", parts)

    def __call__(self, inputs: Tensors) -> tf.Tensor:
        """[B, size] features."""
        model, values = self._model, []
        for variables, ours in (
            (model.trainable_variables, self._trained()),
            (model.non_trainable_variables, self._frozen()),
        ):
            own = [ours.get(str(i)) for i in range(len(variables))]
            values.append(
                [v.value if x is None else x for v, x in zip(variables, own, strict=True)]
            )
        features, _ = model.stateless_call(*values, self._arrange(inputs), training=False)
        return tf.reshape(tf.cast(features, tf.float32), [-1, self.size])


def _check_weights(model: Any, kinds: str) -> None:
    for weight in model.trainable_variables:
        if weight.dtype != "float32":
            raise InputError(
                f"The encoder's weights must be float32, but {weight.path} is {weight.dtype}. "
                "Leave the layer's dtype at its default."
            )
    regularised = any(weight.regularizer or weight.constraint for weight in model.weights)
    if regularised or "Dropout" in kinds or "BatchNorm" in kinds:
        _tell_once(
            "the encoder runs as at inference: dropout is off, batch norm keeps its statistics, "
            "and regularisers and constraints are not applied."
        )


def _params(variables: list[Any]) -> dict[str, Param]:
    """The float variables by their place, since Keras's names depend on what was built before."""

    def param(value: np.ndarray) -> Param:
        return Param(value.shape, lambda *_: value)

    return {str(i): param(v.numpy()) for i, v in enumerate(variables) if v.dtype == "float32"}


def _model_from(given: Any) -> Any:
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(
            f"The encoder needs Keras's tensorflow backend, but has {keras.backend.backend()}. Set "
            "KERAS_BACKEND=tensorflow."
        )
    model = given
    if callable(given) and not isinstance(given, keras.Layer) and _needs_no_argument(given):
        model = given()
    if not isinstance(model, keras.Layer):
        raise InputError(
            "The encoder should be a Keras model, or a function without arguments that makes one, "
            f"but is {brief(model)}."
        )
    return model


def _needs_no_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


def _output_size(model: Any, example: Any) -> int:
    shapes = tf.nest.map_structure(lambda x: ["B", *x.shape[1:]], example)
    try:
        output = model(example, training=False)
    except (ValueError, TypeError, KeyError, tf.errors.InvalidArgumentError) as error:
        raise InputError(
            f"The encoder must take float32 inputs of shape {shapes}, but Keras says: {error}"
        ) from None
    if not tf.is_tensor(output) or output.shape.rank < 2 or output.shape[0] != 2:
        got = tf.nest.map_structure(lambda x: tuple(x.shape), output)
        raise InputError(
            f"The encoder should give one tensor of shape [B, features], but for B=2 gave {got}."
        )
    return math.prod(output.shape[1:])

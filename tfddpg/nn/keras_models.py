"""Running a user's own Keras model on weights that the library can train and save."""

import inspect
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.seeding import derive
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.weights import Block, Param, Scope, Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.devices import chosen

_tell_once = cache(notice)  # an agent builds several networks from one model


def arrange(layout: Preprocessor, inputs: Tensors) -> Any:
    """The inputs in the observation's own shapes: one tensor, or a dict by dotted name."""
    parts = {}
    if layout.flat_shapes:
        sizes = [math.prod(shape) for shape in layout.flat_shapes.values()]
        frames = tf.reshape(inputs[VECTOR], [-1, layout.stack, sum(sizes)])
        stack = [layout.stack] * (layout.stack > 1)
        pieces = zip(layout.flat_shapes.items(), tf.split(frames, sizes, axis=-1), strict=True)
        parts = {name: tf.reshape(x, [-1, *stack, *(shape or [1])]) for (name, shape), x in pieces}
    for key, image in layout.images.items():
        pixels = tf.cast(tf.transpose(inputs[key], [0, 2, 3, 1]), tf.float32)
        parts[layout.image_leaves[key]] = (pixels - image.low) / (image.high - image.low)
    return parts.get("", parts)


def example_inputs(layout: Preprocessor) -> Any:
    """A batch of two, arranged."""
    return arrange(layout, {k: tf.zeros([2, *c.shape], c.dtype) for k, c in layout.columns.items()})


def made_and_built(scope: Scope, given: Any, example: Any, what: str) -> tuple[Any, Any]:
    """The model, and what it gives for an example. Its first weights follow the scope's name."""
    python_state = random.getstate()
    random.seed(derive(scope.seed, f"init/{scope.name}"))  # Keras's initialisers draw from it
    try:
        model = _model_from(given, what)
        return model, called(model, example, what)
    finally:
        random.setstate(python_state)


@contextmanager
def without_cudnn(model: Any) -> Iterator[None]:
    """Beside a GPU, Keras's LSTM and GRU pick a cuDNN operation that XLA cannot compile."""
    before = [(x, x.use_cudnn) for x in model._flatten_layers() if hasattr(x, "use_cudnn")]
    for layer, _ in before:
        layer.use_cudnn = False
    try:
        yield
    finally:
        for layer, wanted in before:
            layer.use_cudnn = wanted


def called(model: Any, inputs: Any, what: str) -> Any:
    """What the model gives, or an `InputError` if the inputs do not fit it."""
    try:
        with without_cudnn(model):
            return model(inputs, training=False)
    except (ValueError, TypeError, KeyError, tf.errors.InvalidArgumentError) as error:
        shapes = tf.nest.map_structure(lambda x: ["B", *x.shape[1:]], inputs)
        raise InputError(
            f"The {what} must take float32 inputs of shape {shapes}, but Keras says: {error}"
        ) from None


class KerasWeights:
    """A built model as a function of weights in a scope, which start from the model's.

    It runs as at inference: dropout is off, and batch norm keeps the statistics it came with.
    The user's object changes only if it is trained `in_place`. If that is false, the copy has a
    variable for each of the model's, so that it can follow one that is.
    """

    def __init__(
        self, scope: Scope, model: Any, what: str, *, in_place: bool | None = None
    ) -> None:
        self._model = model
        kinds = " ".join(type(layer).__name__ for layer in model._flatten_layers())
        self.convolves = "Conv" in kinds
        _check_weights(model, kinds, what)
        if in_place:
            _require_here(model, what)
        if in_place is None:
            self._trained = scope.declare(_params(model.trainable_variables))
        else:
            own = [v.value if in_place else tf.Variable(v.value) for v in model.trainable_variables]
            scope.blocks |= {
                f"{scope.name}:{i}": Block.around(str(i), x) for i, x in enumerate(own)
            }
            self._trained = lambda: {str(i): x.read_value() for i, x in enumerate(own)}
        self._frozen = (scope / "frozen").declare(
            _params(model.non_trainable_variables), trainable=False
        )

    def __call__(self, inputs: Any) -> Any:
        model, values = self._model, []
        for variables, ours in (
            (model.trainable_variables, self._trained()),
            (model.non_trainable_variables, self._frozen()),
        ):
            own = [ours.get(str(i)) for i in range(len(variables))]
            values.append(
                [v.value if x is None else x for v, x in zip(variables, own, strict=True)]
            )
        with without_cudnn(model):
            outputs, _ = model.stateless_call(*values, inputs, training=False)
        return tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), outputs)


def _require_here(model: Any, what: str) -> None:
    here = chosen.get()
    for weight in model.trainable_variables:
        if here and not weight.value.device.endswith(here):
            raise InputError(
                f"The {what} is trained in place on {here}, but its weights are on "
                f"{weight.value.device}. Build it inside `with tf.device({here!r}):`."
            )


def _check_weights(model: Any, kinds: str, what: str) -> None:
    for weight in model.trainable_variables:
        if weight.dtype != "float32":
            raise InputError(
                f"The {what}'s weights must be float32, but {weight.path} is {weight.dtype}. "
                "Leave the layer's dtype at its default."
            )
    regularised = any(weight.regularizer or weight.constraint for weight in model.weights)
    if regularised or "Dropout" in kinds or "BatchNorm" in kinds:
        _tell_once(
            f"the {what} runs as at inference: dropout is off, batch norm keeps its statistics, "
            "and regularisers and constraints are not applied."
        )


def _params(variables: list[Any]) -> dict[str, Param]:
    """The float variables by their place, since Keras's names depend on what was built before."""

    def param(value: np.ndarray) -> Param:
        return Param(value.shape, lambda *_: value)

    return {str(i): param(v.numpy()) for i, v in enumerate(variables) if v.dtype == "float32"}


def _model_from(given: Any, what: str) -> Any:
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(
            f"The {what} needs Keras's tensorflow backend, but has {keras.backend.backend()}. Set "
            "KERAS_BACKEND=tensorflow."
        )
    model = given
    if callable(given) and not isinstance(given, keras.Layer) and _needs_no_argument(given):
        model = given()
    if not isinstance(model, keras.Layer):
        raise InputError(
            f"The {what} should be a Keras model, or a function without arguments that makes one, "
            f"but is {brief(model)}."
        )
    return model


def _needs_no_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True

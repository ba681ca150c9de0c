"""A user's own Keras layer as an encoder, a torso or a head."""

import math
from typing import Any

from tfddpg.core.config import NetworkSettings
from tfddpg.core.errors import InputError
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.keras_models import KerasFunction, made_and_built, note_role
from tfddpg.nn.layers import joined
from tfddpg.nn.weights import MemberScope, Scope, Tensors
from tfddpg.runtime.backend import tf


def arrange(preprocessor: Preprocessor, inputs: Tensors) -> Any:
    """The inputs in the observation's own shapes: one tensor, or a dict by dotted name."""
    parts = {}
    if preprocessor.flat_shapes:
        sizes = [math.prod(shape) for shape in preprocessor.flat_shapes.values()]
        frames = tf.reshape(inputs[VECTOR], [-1, preprocessor.stack, sum(sizes)])
        stack = [preprocessor.stack] if preprocessor.stack > 1 else []
        pieces = zip(
            preprocessor.flat_shapes.items(), tf.split(frames, sizes, axis=-1), strict=True
        )
        parts = {name: tf.reshape(x, [-1, *stack, *(shape or [1])]) for (name, shape), x in pieces}
    for key, image in preprocessor.images.items():
        pixels = tf.cast(tf.transpose(inputs[key], [0, 2, 3, 1]), tf.float32)
        parts[preprocessor.image_leaves[key]] = (pixels - image.low) / (image.high - image.low)
    return parts.get("", parts)


def example_inputs(preprocessor: Preprocessor) -> Any:
    """A batch of two, arranged."""
    return arrange(
        preprocessor, {k: tf.zeros([2, *c.shape], c.dtype) for k, c in preprocessor.columns.items()}
    )


def _features_in(output: Any, role: str, wanted: int | None = None) -> int:
    """How many numbers a layer gave for each row of the example. It must have given one tensor."""
    if tf.is_tensor(output) and output.shape.rank >= 2 and output.shape[0] == 2:
        size: int = math.prod(output.shape[1:])
        if wanted in (None, size):
            return size
    got = tf.nest.map_structure(lambda x: tuple(getattr(x, "shape", ())), output)
    remedy = f" End it with Dense({wanted}), or pass a function of the number of outputs."
    raise InputError(
        f"The {role} should give one tensor of shape [B, {wanted or 'features'}], but for B=2 gave "
        f"{got}.{remedy if wanted else ''}"
    )


class KerasEncoder:
    """Its output, flattened, is the features. `role` is the setting that names it."""

    def __init__(
        self, scope: Scope, preprocessor: Preprocessor, settings: NetworkSettings, role: str
    ) -> None:
        example = example_inputs(preprocessor)
        model, output = made_and_built(scope, settings.own_model(role), example, role)
        self.size, self._preprocessor = _features_in(output, role), preprocessor
        training_mode = settings.training_mode or role != "encoder"
        self._function = KerasFunction(scope, [model], role, training_mode=training_mode)
        self.convolves = self._function.convolves
        if note_role(role):
            self._function.require_compilable(example)

    def __call__(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        """[B, size] features."""
        output = self._function(arrange(self._preprocessor, inputs), training)
        return tf.reshape(output, [-1, self.size])


class KerasLayer:
    """A torso, or with `outputs` a head. With `members`, it is that many layers.

    Attributes:
        size: The length of its output.
    """

    def __init__(
        self,
        scope: Scope,
        inputs: int,
        settings: NetworkSettings,
        role: str,
        members: int | None,
        outputs: int | None = None,
    ) -> None:
        example, given = tf.zeros([2, inputs]), settings.own_model(role)
        arguments = [outputs] if outputs else []
        built = [
            made_and_built(scope / str(member), given, example, role, *arguments)
            for member in range(members or 1)
        ]
        self.size = _features_in(built[0][1], role, outputs)
        self._members = MemberScope(scope, members) if members else None
        models = [model for model, _ in built]
        self._function = KerasFunction(self._members or scope, models, role, training_mode=True)
        if note_role(role):
            self._function.require_compilable(example, may_leave_xla=False)

    def __call__(
        self, x: tf.Tensor | list[tf.Tensor], training: bool, first_only: bool = False
    ) -> tf.Tensor:
        """[..., size] from [..., inputs]. Members take [B, inputs] or [K, B, inputs]."""
        whole = joined(x)

        def run(rows: tf.Tensor) -> tf.Tensor:
            output = self._function(tf.reshape(rows, [-1, rows.shape[-1]]), training)
            return tf.reshape(output, [*rows.shape[:-1], self.size])

        if self._members is None:
            return run(whole)
        members, apart = self._members.in_turn(1 if first_only else None), whole.shape.rank == 3
        return tf.stack([run(whole[member] if apart else whole) for member in members])

"""Running a user's own Keras model on weights that the library can train and save."""

import inspect
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import cycle
from typing import Any

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.seeding import derive
from tfddpg.nn.weights import Block, Param, Scope, Tensors, constant
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import require_compilable
from tfddpg.runtime.devices import chosen
from tfddpg.runtime.programs import building

_tell_once = cache(notice)  # an agent builds several networks from one model
_checked: ContextVar[set[str] | None] = ContextVar("checked", default=None)
#: A count is kept as two float32 digits of this base. A call may draw 1,024 seeds from each layer.
_BASE, _SEEDS_PER_CALL = 2**20, 2**10


@contextmanager
def checking_models() -> Iterator[set[str]]:
    """Refuse any model built inside that XLA cannot train. Gives the roles that were built."""
    token = _checked.set(roles := set[str]())
    try:
        yield roles
    finally:
        _checked.reset(token)


def note_role(role: str) -> bool:
    """Tell `checking_models` that a role is used. Returns whether it is yet to be checked."""
    roles = _checked.get()
    if roles is None or role in roles:
        return False
    roles.add(role)
    return True


def made_and_built(
    scope: Scope, given: Any, example: Any, what: str, *arguments: int
) -> tuple[Any, Any]:
    """The model, and what it gives for an example. Its first weights follow the scope's name.

    A function that makes it is passed the `arguments` if it takes them.
    """
    with building:
        python_state = random.getstate()
        random.seed(derive(scope.seed, f"init/{scope.name}"))  # Keras's initialisers draw from it
        try:
            model = _model_from(given, what, arguments)
            return model, called(model, example, what)
        finally:
            random.setstate(python_state)


@contextmanager
def without_cudnn(model: Any) -> Iterator[None]:
    """Beside a GPU, Keras's LSTM and GRU pick a cuDNN operation that XLA cannot compile."""
    with building:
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


class KerasFunction:
    """A built model as a function of weights in a scope, which start from the model's.

    The user's object changes only if it is trained `in_place`. If that is false, the copy has a
    variable for each of the model's, so that it can follow one that is.

    Args:
        models: One, or one for each member of the scope. They differ only in their weights.
        training_mode: Whether `training` reaches the model. If not, dropout stays off and batch
            normalisation keeps the statistics that it came with.
    """

    def __init__(
        self,
        scope: Scope,
        models: Sequence[Any],
        what: str,
        *,
        training_mode: bool,
        in_place: bool | None = None,
    ) -> None:
        self._model = model = models[0]
        self._scope, self._what, self._training_mode = scope, what, training_mode
        kinds = " ".join(type(layer).__name__ for layer in model._flatten_layers())
        self.convolves = "Conv" in kinds
        _check_weights(model, what)
        if not training_mode and ("Dropout" in kinds or "BatchNorm" in kinds):
            _tell_once(
                f"the {what} runs as at inference: dropout is off, and batch normalisation keeps "
                "its statistics. training_mode=true turns both on during updates."
            )
        if in_place:
            _require_here(model, what)
        self._trained: Callable[[], Tensors]
        if in_place is None:
            self._trained = scope.declare(_params([m.trainable_variables for m in models]))
        else:
            own = [v.value if in_place else tf.Variable(v.value) for v in model.trainable_variables]
            scope.blocks |= {
                f"{scope.name}:{i}": Block.around(str(i), x) for i, x in enumerate(own)
            }
            self._trained = lambda: {str(i): x.read_value() for i, x in enumerate(own)}
        frozen = _params([m.non_trainable_variables for m in models])
        self._seeds = [
            place
            for place, variable in enumerate(model.non_trainable_variables)
            if training_mode and variable.name == "seed_generator_state"
        ]
        if self._seeds:
            frozen["calls"] = Param((2,), constant(0.0))
        self._frozen = (scope / "frozen").declare(frozen, trainable=False)

    def __call__(self, inputs: Any, training: bool = False) -> Any:
        model, training = self._model, training and self._training_mode
        frozen, changed = self._frozen(), {}
        trained = _in_order(model.trainable_variables, self._trained())
        before = _in_order(model.non_trainable_variables, frozen)
        if training and self._seeds:
            changed["calls"] = self._reseed(before, frozen["calls"])
        with without_cudnn(model):
            outputs, after = model.stateless_call(trained, before, inputs, training=training)
        if training:
            for place, (old, new) in enumerate(zip(before, after, strict=True)):
                if str(place) in frozen and new is not old:
                    changed[str(place)] = new
            self._frozen.write(changed)
        return tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), outputs)

    def _reseed(self, values: list[Any], calls: tf.Tensor) -> tf.Tensor:
        """Give each random layer the seed for this call. Returns the next count of calls."""
        scope, (high, low) = self._scope, tf.unstack(tf.cast(calls, tf.int32))
        for place in self._seeds:
            stream = derive(scope.seed, f"dropout/{scope.name}", scope.member, place) >> 33
            seed = tf.stack([stream + high, low * _SEEDS_PER_CALL])
            values[place] = tf.cast(seed, self._model.non_trainable_variables[place].dtype)
        return tf.cast(tf.stack([high + (low + 1) // _BASE, (low + 1) % _BASE]), tf.float32)

    def require_compilable(self, example: Any, *, may_leave_xla: bool = True) -> None:
        """Refuse a model that XLA cannot run, or cannot differentiate where it would have to."""

        def step(inputs: Any) -> Any:
            if self.convolves and may_leave_xla:  # on a CPU, its updates run outside XLA
                return self(inputs)
            with tf.GradientTape() as tape:
                outputs = self(inputs, training=True)
            weights = tape.watched_variables()
            return self(inputs), tape.gradient(outputs, weights, unconnected_gradients="zero")

        require_compilable(step, f"The {self._what}", example)


def _in_order(variables: list[Any], ours: Tensors) -> list[Any]:
    return [ours.get(str(place), variable.value) for place, variable in enumerate(variables)]


def _require_here(model: Any, what: str) -> None:
    here = chosen.get()
    for weight in model.trainable_variables:
        if here and not weight.value.device.endswith(here):
            raise InputError(
                f"The {what} is trained in place on {here}, but its weights are on "
                f"{weight.value.device}. Build it inside `with tf.device({here!r}):`."
            )


def _check_weights(model: Any, what: str) -> None:
    for weight in model.trainable_variables:
        if weight.dtype != "float32":
            raise InputError(
                f"The {what}'s weights must be float32, but {weight.path} is {weight.dtype}. "
                "Leave the layer's dtype at its default."
            )
    if any(weight.regularizer or weight.constraint for weight in model.weights):
        _tell_once(f"the regularisers and constraints of the {what} are not applied.")


def _params(by_member: list[list[Any]]) -> dict[str, Param]:
    """The float variables by their place, since Keras's names depend on what was built before."""

    def param(variables: tuple[Any, ...]) -> Param:
        values = cycle([variable.numpy() for variable in variables])  # members start in order
        return Param(tuple(variables[0].shape), lambda *_: next(values))

    places = enumerate(zip(*by_member, strict=True))
    return {str(i): param(variables) for i, variables in places if variables[0].dtype == "float32"}


def _model_from(given: Any, what: str, arguments: tuple[int, ...]) -> Any:
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(
            f"The {what} needs Keras's tensorflow backend, but has {keras.backend.backend()}. Set "
            "KERAS_BACKEND=tensorflow."
        )
    model = given
    if callable(given) and not isinstance(given, keras.Layer):
        if _takes(given, *arguments):
            model = given(*arguments)
        elif _takes(given):
            model = given()
    if not isinstance(model, keras.Layer):
        raise InputError(
            f"The {what} should be a Keras model, or a function without arguments that makes one, "
            f"but is {brief(model)}."
        )
    return model


def _takes(function: Any, *arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True

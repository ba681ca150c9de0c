"""MuZero's three functions as a user's own Keras models."""

from collections.abc import Mapping
from typing import Any

from tfddpg.algorithms.muzero.config import OWN_MODELS, MuZeroConfig
from tfddpg.algorithms.muzero.networks import Model
from tfddpg.core.errors import InputError
from tfddpg.nn.keras_models import KerasFunction, made_and_built, note_role
from tfddpg.nn.keras_parts import arrange, example_inputs
from tfddpg.parts import Preprocessor, Tensors, tf


def with_action(state: tf.Tensor, action: tf.Tensor, actions: int) -> tf.Tensor:
    """[B, H + 1] for a dynamics model: the state, and the action over the number of actions."""
    return tf.concat([state, tf.cast(action, tf.float32)[:, None] / actions], axis=1)


def _shapes(outputs: Any) -> Any:
    return tf.nest.map_structure(lambda x: ("B", *x.shape[1:]), outputs)


def require_fit(role: str, outputs: Any, first: int | None, bins: int) -> None:
    """Refuse a model's outputs unless they are [B, first], and but for a state also one number."""
    found = _shapes(outputs)
    if role == "representation":
        wanted, fits = "a state of shape [B, H]", tf.is_tensor(outputs) and len(found) == 2
    else:
        names = ("a state", "a reward") if role == "dynamics" else ("probabilities", "a value")
        wanted = (
            f"{names[0]} of shape [B, {first}] and {names[1]} of shape [B], [B, 1] or [B, {bins}]"
        )
        numbers = ("B",), ("B", 1), ("B", bins)
        fits = isinstance(outputs, tuple | list) and any(
            list(found) == [("B", first), n] for n in numbers
        )
    if not fits:
        raise InputError(
            f"The {role} model should give {wanted}, but gives {found}. All three models need the "
            "same hidden size and number of actions."
        )
    if role == "prediction" and tf.executing_eagerly():
        shares = outputs[0].numpy()
        if (shares < 0).any() or (abs(shares.sum(axis=1) - 1) > 1e-3).any():
            raise InputError(
                f"The prediction model should give probabilities, but gives {shares[0].tolist()}. "
                "End that output with a softmax."
            )


class KerasModel(Model):
    """A value or reward is one number, or `value_bins` logits.

    Args:
        in_place: As for `KerasFunction`.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        config: MuZeroConfig,
        models: Mapping[str, Any],
        *,
        in_place: bool | None = None,
    ) -> None:
        super().__init__(preprocessor.options, config)
        self._preprocessor, self._own, self._one_hot = preprocessor, {}, config.one_hot_action
        example, state = example_inputs(preprocessor), tf.zeros([2, 0])
        for role in OWN_MODELS:
            scope = self._scope / role
            model, outputs = made_and_built(scope, models[role], example, f"{role} model")
            first = state.shape[1] if role == "dynamics" else self.actions
            require_fit(role, outputs, first, config.value_bins)
            self._own[role] = KerasFunction(
                scope,
                [model],
                f"{role} model",
                training_mode=config.training_mode,
                in_place=in_place,
            )
            if note_role(role):
                self._own[role].require_compilable(example)
            state = outputs if role == "representation" else state
            example = (
                self._joined(state, tf.zeros(2, tf.int32)) if role == "representation" else state
            )
        self._add_rules(state.shape[1], config)
        self.convolves = any(own.convolves for own in self._own.values())

    def _joined(self, state: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        if self._one_hot:
            return tf.concat([state, tf.one_hot(action, self.actions)], axis=1)
        return with_action(state, action, self.actions)

    def _represent(self, inputs: Tensors, training: bool) -> tf.Tensor:
        return self._own["representation"](arrange(self._preprocessor, inputs), training)

    def _transition(
        self, state: tf.Tensor, action: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        state, reward = self._own["dynamics"](self._joined(state, action), training)
        return state, tf.reshape(reward, [state.shape[0], -1])

    def predict(self, state: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        probabilities, value = self._own["prediction"](state, training)
        return tf.math.log(probabilities + 1e-12), tf.reshape(value, [state.shape[0], -1])

"""What `get_policy` returns, and the files of `save_policy`."""

import math
import os
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import safetensors.numpy

from tfddpg.core.errors import InputError, brief
from tfddpg.core.paths import user_path
from tfddpg.core.records import State, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.league.agent import LeagueAgent, Learner
from tfddpg.nn.weights import first_misfit
from tfddpg.run.predictor import Predictor
from tfddpg.storage.files import publish_file


class ScheduleScaler:
    """`schedule(t) * scale`. The schedule is a function, or has a method `value`."""

    def __init__(self, schedule: Any, scale: float = 1.0) -> None:
        self.schedule, self.scale = schedule, scale

    def value(self, t: float) -> float:
        """The scaled value at step `t`."""
        return float(getattr(self.schedule, "value", self.schedule)(t)) * self.scale

    __call__ = value


class _Steering(ScheduleScaler):
    """One whose scale is a subpolicy's."""

    def __init__(self, schedule: Any, owner: "Subpolicy") -> None:
        self.schedule, self._owner = schedule, owner

    @property
    def scale(self) -> float:
        return self._owner.lr_scale

    @scale.setter
    def scale(self, scale: float) -> None:
        self._owner.lr_scale = scale


class Subpolicy(Predictor):
    """One learner of the trainer, always up to date.

    Attributes:
        number: Its place among the subpolicies of its policy.
    """

    def __init__(
        self, name: str, learner: Learner, league: LeagueAgent, rate: Callable[[float], float]
    ) -> None:
        super().__init__(lambda: learner.agent.policy)
        self.name, self.number, self.learner = name, learner.slot, learner
        self._league, self._rate = league, rate

    @property
    def lr_scale(self) -> float:
        """The factor on its learning rate. Setting it replaces the one before."""
        return self.learner.scale

    @lr_scale.setter
    def lr_scale(self, scale: float) -> None:
        if not isinstance(scale, Real) or not math.isfinite(scale) or scale < 0:
            raise InputError(
                f"A learning rate's scale, as wolf_fn gives it, should be a finite number of 0 or "
                f"more, but that of {self.name} is {brief(scale)}."
            )
        self.learner.scale = float(scale)

    @property
    def lr_schedule(self) -> ScheduleScaler:
        """Its learning rate by environment step. Setting its `scale` sets `lr_scale`."""
        return _Steering(self._rate, self)

    def compute_single_action(
        self, obs: Any, state: Any = None, explore: bool = True
    ) -> tuple[Any, Any, dict[str, Any]]:
        """The action, the state for the next call, and an empty dict."""
        return *self.predict(obs, state or None, deterministic=not explore), {}

    compute_actions = compute_single_action

    def get_weights(self) -> Arrays:
        """Copies of its actor, its critic and its normalisers, by name."""
        parts = self.learner.agent.parts()
        policy, weights = (parts[name].state().arrays for name in ("policy", "weights"))
        return prefixed("policy", policy) | prefixed("weights", weights)

    def check_weights(self, weights: Mapping[str, Any]) -> None:
        """Raise `InputError` unless they fit."""
        ours, theirs = (
            {n: np.shape(x) for n, x in w.items()} for w in (self.get_weights(), weights)
        )
        if misfit := first_misfit(ours, theirs):
            name, needed, given = misfit
            raise InputError(
                f"These weights do not fit {self.name}: {name} is {given}, not {needed}."
            )

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        """The inverse of `get_weights`."""
        self.check_weights(weights)
        for name in ("policy", "weights"):
            self.learner.agent.parts()[name].restore(State(under(name, dict(weights))))
        self._league.publish(self.learner)


def write_weights(path: str | os.PathLike[str], by_policy: Mapping[str, Arrays]) -> None:
    """One safetensors file, whose tensors are named `POLICY:TENSOR`."""
    named = {
        f"{policy}:{n}": np.require(x, requirements="C")
        for policy, own in by_policy.items()
        for n, x in own.items()
    }
    file = user_path(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        publish_file(file, safetensors.numpy.save(named))
    except OSError as error:
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Give the name of a file."
        ) from None


def read_weights(path: str | os.PathLike[str]) -> dict[str, Arrays]:
    """The inverse of `write_weights`."""
    try:
        named = safetensors.numpy.load(user_path(path).read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} should be a file from save_policy, but: {error}.") from None
    by_policy: dict[str, Arrays] = {}
    for key, array in named.items():
        policy, _, name = key.rpartition(":")
        by_policy.setdefault(policy, {})[name] = array
    return by_policy

"""Wrappers that learn statistics, such as Gymnasium's NormalizeObservation and NormalizeReward.

Where it can, a run absorbs one: the wrapper is switched off, and the agent's own normaliser does
its work. One that stays on has its statistics carried into evaluations and checkpoints, and so
has a wrapper of the user's with `state_dict()` and `load_state_dict(state)`.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from operator import is_not
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.layers import ONLOOKERS, is_standard, wrappers_of

OBSERVATION, REWARD = "NormalizeObservation", "NormalizeReward"
#: Standard wrappers that neither read nor change values, so that they may as well come first.
_INDIFFERENT = ONLOOKERS | {
    *("FlattenObservation", "ReshapeObservation", "FrameStackObservation", "DelayObservation"),
    *("DictInfoToList", "StickyAction", "Shield", OBSERVATION, REWARD),
}
_ON_ACTIONS = gym.ActionWrapper, gym.vector.VectorActionWrapper
_ON_REWARDS = gym.RewardWrapper, gym.vector.VectorRewardWrapper
_ON_OBSERVATIONS = gym.ObservationWrapper, gym.vector.VectorObservationWrapper
_USUAL_EPSILON = 1e-8


def _moments(layer: Any) -> dict[str, RunningMeanStd]:
    return {name: x for name, x in vars(layer).items() if isinstance(x, RunningMeanStd)}


def _has_state_dict(layer: Any) -> bool:
    return hasattr(type(layer), "state_dict") and hasattr(type(layer), "load_state_dict")


def _has_state(layer: Any) -> bool:
    return _has_state_dict(layer) or bool(_moments(layer))


def _learns(layer: Any) -> bool:
    return _has_state(layer) and getattr(layer, "update_running_mean", True)


def _is_off(layer: Any) -> bool:
    """Gymnasium refuses an epsilon of 0, so only `absorb` sets it."""
    return getattr(layer, "epsilon", None) == 0 and not _learns(layer)


def _named(env: Any, kind: str) -> list[Any]:
    return [x for x in wrappers_of(env) if type(x).__name__ == kind and is_standard(x)]


def _only_clips(layer: Any, kind: str) -> bool:
    """Whether it clips to ten and does nothing else, as the agent's normalisers do themselves."""
    shape = layer.env.observation_space.shape if kind == OBSERVATION else ()
    with suppress(Exception):  # the user's function need not take whatever it is given
        tries = [np.full(shape, x) for x in (-1e3, -9.5, -0.3, 0.0, 0.7, 9.5, 1e3)]
        return all(np.allclose(layer.func(x), np.clip(x, -10, 10)) for x in tries)
    return False


def is_indifferent(layer: Any) -> bool:
    """Whether a wrapper is known to leave values as they are, once normalisers are absorbed."""
    return is_standard(layer) and type(layer).__name__ in _INDIFFERENT


def absorbable(env: Any, kind: str) -> bool:
    """Whether there is one such wrapper, not frozen, and nothing around it depends on its work."""
    if len(found := _named(env, kind)) != 1 or not (_learns(found[0]) or _is_off(found[0])):
        return False
    apart = _ON_ACTIONS + (_ON_REWARDS if kind == OBSERVATION else _ON_OBSERVATIONS)
    for layer in wrappers_of(env):
        if layer is found[0]:
            return True
        known = is_indifferent(layer)
        if not (
            known or isinstance(layer, apart) or _is_unclipped(layer) or _only_clips(layer, kind)
        ):
            return False
    return False


def absorb(env: Any, kinds: Collection[str] | None) -> None:
    """Make these wrappers pass values on as they are, and switch off a clip that follows one.

    Any that an earlier run has absorbed is switched on again. With None, nothing changes.
    """
    for kind in () if kinds is None else (OBSERVATION, REWARD):
        off = kind in (kinds or ())
        for own in _named(env, kind):
            if off == _is_off(own):
                continue
            own.update_running_mean, own.epsilon = not off, 0.0 if off else _USUAL_EPSILON
            for name, old in _moments(own).items():  # another wrapper may share the old ones
                setattr(own, name, type(old)(shape=old.mean.shape, dtype=old.mean.dtype))
            on_it = _ON_OBSERVATIONS if kind == OBSERVATION else _ON_REWARDS
            for layer in takewhile(partial(is_not, own), wrappers_of(env)):
                if isinstance(layer, on_it) and (_is_unclipped(layer) or _only_clips(layer, kind)):
                    vars(layer)["func"] = _as_it_is if off else _clipped


def _as_it_is(value: Any) -> Any:
    return value


def _clipped(value: Any) -> Any:
    return np.clip(value, -10, 10)


def _is_unclipped(layer: Any) -> bool:
    return getattr(layer, "func", None) is _as_it_is


def learning_wrappers(env: Any, *, frozen_too: bool = False) -> dict[str, Any]:
    """Those that are on and have such state, each under a name of its own."""
    named, counts = {}, Counter[str]()
    for layer in filter(_has_state, wrappers_of(env)):
        name = type(layer).__name__
        if _learns(layer) or (frozen_too and not _is_off(layer)):
            named[f"{name}{counts[name] or ''}"] = layer
        counts[name] += 1
    return named


def reward_normalisers(env: Any) -> list[Any]:
    """The wrappers of one environment whose rewards follow from statistics, on or off."""
    kinds = gym.wrappers.NormalizeReward, gym.RewardWrapper
    return [layer for layer in wrappers_of(env) if isinstance(layer, kinds) and _has_state(layer)]


def _state_of(layer: Any) -> Arrays:
    state = layer.state_dict()
    arrays = {str(k): np.array(x) for k, x in state.items()} if isinstance(state, Mapping) else {}
    if not arrays or any(array.dtype.kind not in "biuf" for array in arrays.values()):
        raise InputError(
            f"{type(layer).__name__}.state_dict() should give a dict of numbers and NumPy arrays, "
            f"but gave {brief(state)}. Give each value a key of its own."
        )
    return arrays


class Statistics:
    """The state of an environment's `learning_wrappers`. It is false if there are none."""

    def __init__(self, env: Any, *, frozen_too: bool = False) -> None:
        self._layers = learning_wrappers(env, frozen_too=frozen_too)
        self._places: dict[str, tuple[Any, str]] = {}
        self._own = {name: x for name, x in self._layers.items() if _has_state_dict(x)}
        for name, layer in self._layers.items():
            if name in self._own:
                continue
            for field, moments in _moments(layer).items():
                self._places |= {
                    f"{name}/{field}/{x}": (moments, x) for x in ("mean", "var", "count")
                }
            if hasattr(layer, "discounted_reward"):
                self._places[f"{name}/discounted_reward"] = layer, "discounted_reward"

    def __bool__(self) -> bool:
        return bool(self._layers)

    def read(self) -> Arrays:
        """Float64 copies. A wrapper's precision changes as it runs, so that is noted too."""
        values = {name: np.asarray(getattr(*place)) for name, place in self._places.items()}
        single = {
            f"{name}_is_float32": np.array(x.dtype == np.float32) for name, x in values.items()
        }
        arrays = {name: x.astype(np.float64) for name, x in values.items()} | single
        for name, layer in self._own.items():
            arrays |= prefixed(name, _state_of(layer))
        return arrays

    def write(self, arrays: Arrays) -> None:
        """Take over those of `read`'s results that these wrappers have a place for."""
        for name in self._places.keys() & arrays.keys():
            (owner, field), value = self._places[name], np.array(arrays[name])
            value = value.astype(np.float32) if arrays[f"{name}_is_float32"] else value
            setattr(owner, field, float(value) if field == "count" else value)
        for name, layer in self._own.items():
            if state := under(name, arrays):
                layer.load_state_dict({key: np.array(x)[()] for key, x in state.items()})

    def lacks(self, arrays: Arrays) -> list[str]:
        """The wrappers of observations that `arrays` are about, and that are not here."""
        names = {name.split("/")[0] for name in arrays}
        return sorted(name for name in names - self._layers.keys() if not name.startswith(REWARD))

    def freeze(self) -> list[Any]:
        """Stop those from learning that allow it, and give them."""
        live = [x for x in self._layers.values() if getattr(x, "update_running_mean", False)]
        for layer in live:
            layer.update_running_mean = False
        return live

    @contextmanager
    def frozen(self, arrays: Arrays) -> Iterator[None]:
        """Use these statistics, and afterwards return to the present ones."""
        before = self.read()
        self.write(arrays)
        live = self.freeze()
        try:
            yield
        finally:
            self.write(before)
            for layer in live:
                layer.update_running_mean = True

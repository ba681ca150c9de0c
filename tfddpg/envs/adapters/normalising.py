"""Wrappers that learn statistics, such as Gymnasium's NormalizeObservation and NormalizeReward.

Where it can, a run absorbs one: the wrapper is switched off, and the agent's own normaliser does
its work. One that stays on has its statistics carried into evaluations and checkpoints.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from operator import is_not
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.layers import is_standard, wrappers_of
from tfddpg.envs.adapters.team import Team

OBSERVATION, REWARD = "NormalizeObservation", "NormalizeReward"
#: Standard wrappers that neither read nor change values, so that they may as well come first.
_INDIFFERENT = {
    *("PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering", "DictInfoToList", "StickyAction"),
    *("FlattenObservation", "ReshapeObservation", "FrameStackObservation", "DelayObservation"),
    *("ActionRepeat", "RewardTally", "RewardReport", "MaskTap", OBSERVATION, REWARD),
}
_ON_ACTIONS = gym.ActionWrapper, gym.vector.VectorActionWrapper
_ON_REWARDS = gym.RewardWrapper, gym.vector.VectorRewardWrapper
_ON_OBSERVATIONS = gym.ObservationWrapper, gym.vector.VectorObservationWrapper
_LEARNERS = {"rms", "running", "scaler", "normalizer", "normaliser"}
_USUAL_EPSILON = 1e-8


def _moments(layer: Any) -> dict[str, RunningMeanStd]:
    return {name: x for name, x in vars(layer).items() if isinstance(x, RunningMeanStd)}


def _learns(layer: Any) -> bool:
    return bool(_moments(layer)) and getattr(layer, "update_running_mean", True)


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


def absorbable(env: Any, kind: str) -> bool:
    """Whether there is one such wrapper, not frozen, and nothing around it depends on its work."""
    if len(found := _named(env, kind)) != 1 or not (_learns(found[0]) or _is_off(found[0])):
        return False
    apart = _ON_ACTIONS + (_ON_REWARDS if kind == OBSERVATION else _ON_OBSERVATIONS)
    for layer in wrappers_of(env):
        if layer is found[0]:
            return True
        known = is_standard(layer) and type(layer).__name__ in _INDIFFERENT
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
    """Those that are on and hold Gymnasium's running moments, each under a name of its own."""
    named, counts = {}, Counter[str]()
    for layer in filter(_moments, wrappers_of(env)):
        name = type(layer).__name__
        if _learns(layer) or (frozen_too and not _is_off(layer)):
            named[f"{name}{counts[name] or ''}"] = layer
        counts[name] += 1
    return named


def unknown_learners(env: Any) -> list[str]:
    """The user's own wrappers that seem to keep statistics in a form that we cannot carry."""
    others = [x for x in wrappers_of(env) if not _moments(x)]
    layer = env.env if isinstance(env, Team) else None
    while "env" in getattr(layer, "__dict__", ()) and layer is not env.unwrapped:
        others, layer = [*others, layer], vars(layer)["env"]
    return [type(x).__name__ for x in others if not is_standard(x) and _keeps_statistics(x)]


def _keeps_statistics(layer: Any) -> bool:
    words = {word for name in vars(layer) for word in name.lower().split("_")}
    moments = words & {"mean", "mu"} and words & {"std", "var", "variance", "sigma", "m2"}
    return bool(_moments(layer) or moments or words & _LEARNERS)


class Statistics:
    """The state of an environment's `learning_wrappers`. It is false if there are none."""

    def __init__(self, env: Any, *, frozen_too: bool = False) -> None:
        self._layers = learning_wrappers(env, frozen_too=frozen_too)
        self._places: dict[str, tuple[Any, str]] = {}
        for name, layer in self._layers.items():
            for field, moments in _moments(layer).items():
                self._places |= {
                    f"{name}/{field}/{x}": (moments, x) for x in ("mean", "var", "count")
                }
            if hasattr(layer, "discounted_reward"):
                self._places[f"{name}/discounted_reward"] = layer, "discounted_reward"

    def __bool__(self) -> bool:
        return bool(self._places)

    def read(self) -> Arrays:
        """Float64 copies. A wrapper's precision changes as it runs, so that is noted too."""
        values = {name: np.asarray(getattr(*place)) for name, place in self._places.items()}
        single = {
            f"{name}_is_float32": np.array(x.dtype == np.float32) for name, x in values.items()
        }
        return {name: x.astype(np.float64) for name, x in values.items()} | single

    def write(self, arrays: Arrays) -> None:
        """Take over those of `read`'s results that these wrappers have a place for."""
        for name in self._places.keys() & arrays.keys():
            (owner, field), value = self._places[name], np.array(arrays[name])
            value = value.astype(np.float32) if arrays[f"{name}_is_float32"] else value
            setattr(owner, field, float(value) if field == "count" else value)

    def lacks(self, arrays: Arrays) -> list[str]:
        """The wrappers of observations that `arrays` are about, and that are not here."""
        names = {
            name.split("/")[0]
            for name in arrays.keys() - self._places.keys()
            if name[-4:] == "mean"
        }
        return sorted(name for name in names if not name.startswith(REWARD))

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

"""Stepping Gymnasium environments in turn, and checking all that they give."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, RunError, brief
from tfddpg.core.masks import Masks, mask_in
from tfddpg.core.spaces import (
    CONTAINERS,
    FLOAT32_MAX,
    Arrays,
    BadValueError,
    all_finite,
    field_name,
)
from tfddpg.envs.gym_spaces import spec_of
from tfddpg.envs.source import GymEnv


class Outcome(NamedTuple):
    """What `N` environments gave. Each array is [N, ...], and a copy."""

    observation: Arrays
    legal: np.ndarray | None
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    extras: Arrays


class Stepper:
    """Environments in this process. Methods take the places of those that they act on.

    Args:
        names: How errors call each environment.
    """

    def __init__(
        self, envs: Sequence[GymEnv], info_keys: Sequence[str], names: Sequence[str] | None = None
    ) -> None:
        self.spec, self.size = spec_of(envs[0]), len(envs)
        for env in envs[1:]:
            if spec_of(env) != self.spec:
                raise unlike(self.spec, spec_of(env))
        self._envs, self._info_keys, self._names = envs, info_keys, names or env_names(len(envs))
        self._observations, self._actions = self.spec.solo.observation, self.spec.solo.action
        self._leaves = [
            (name, leaf, np.dtype(leaf.dtype), field_name("observation", name))
            for name, leaf in self._observations.leaves.items()
        ]
        self._masks = Masks(self._actions)
        self._mask_methods = [_mask_method(env) for env in envs]

    def reset(self, which: Sequence[int], seeds: Sequence[int]) -> Outcome:
        """Begin an episode from each seed."""
        return self._gather(which, _reset, seeds)

    def step(self, which: Sequence[int], actions: Arrays) -> Outcome:
        """Take [N, ...] actions."""
        own = {
            name: list(array.copy()) for name, array in actions.items()
        }  # envs may write to them
        if self._actions.kind not in CONTAINERS:
            return self._gather(which, _step, own[""])
        rows = [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
        return self._gather(which, _step, [self._actions.join(row) for row in rows])

    def _gather(
        self, which: Sequence[int], call: Callable[[GymEnv, Any], Any], arguments: Sequence[Any]
    ) -> Outcome:
        """This loop is most of what a quick environment costs, so usual values take a short way."""
        count, nested = len(which), self._observations.kind in CONTAINERS
        observation = {n: np.empty((count, *leaf.shape), t) for n, leaf, t, _ in self._leaves}
        legal, rewards, ends, cuts, infos = None, [], [], [], []
        try:
            for row, index in enumerate(which):
                raw, reward, ended, cut, info = call(self._envs[index], arguments[row])
                parts = self._observations.split(raw, "observation") if nested else {"": raw}
                for name, leaf, dtype, what in self._leaves:
                    part = parts[name]
                    usual = type(part) is np.ndarray and part.dtype is dtype and leaf.kind == "Box"
                    if not usual or part.shape != leaf.shape:
                        part = leaf.read(part, what)
                    observation[name][row] = part
                usual = isinstance(reward, float) and -FLOAT32_MAX <= reward <= FLOAT32_MAX
                rewards.append(reward if usual else _reward(reward))
                ends.append(ended is not False and _flag(ended, "terminated"))
                cuts.append(cut is not False and _flag(cut, "truncated"))
                infos.append(info)
                if self._masks.size and (nested or info or self._mask_methods[index]):
                    mask = self._mask(index, raw, info, ends[-1], cuts[-1])
                    if mask is not None:
                        legal = np.ones((count, self._masks.size), bool) if legal is None else legal
                        legal[row] = mask
            for name, leaf, dtype, what in self._leaves:
                if dtype.kind == "f" and not all_finite(observation[name]):
                    for index, part in zip(which, observation[name], strict=True):  # noqa: B007
                        leaf.read(part, what)
        except BadValueError as error:
            raise RunError(f"{self._names[index]} gave bad data: {error}") from None
        extras = {key: np.array([_extra(info, key) for info in infos]) for key in self._info_keys}
        reward = np.array(rewards, np.float32)
        return Outcome(observation, legal, reward, np.array(ends), np.array(cuts), extras)

    def _mask(self, index: int, raw: Any, info: Any, ended: bool, cut: bool) -> np.ndarray | None:
        """The mask, if there is one that matters. After the last step it may well be empty."""
        if ended:
            return None
        given, method = mask_in(raw), self._mask_methods[index]
        given = mask_in(info) if given is None else given
        given = method() if given is None and method else given
        if given is None:
            return None
        mask = self._masks.read(given)
        if cut and self._masks.is_stuck(mask):
            return None
        self._masks.require_an_option(mask)
        return mask


def env_names(count: int) -> list[str]:
    """How errors call the environments of a batch."""
    return [f"environment {index}" for index in range(count)] if count > 1 else ["environment"]


def unlike(one: object, other: object) -> InputError:
    """The error for two environments of one run whose specs differ."""
    return InputError(
        f"All environments of a run need the same spaces, but one has {one} and another {other}."
    )


def _mask_method(env: GymEnv) -> Any:
    method = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return method if callable(method) else None


def _reset(env: GymEnv, seed: int) -> tuple[Any, ...]:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if "reset() got an unexpected keyword" not in str(error):
            raise
        raise BadValueError(
            "reset() must take a seed: def reset(self, *, seed=None, options=None)"
        ) from None
    if not isinstance(result, tuple) or len(result) != 2:
        raise BadValueError(f"reset() should give (observation, info), but gave {brief(result)}")
    return result[0], 0.0, False, False, result[1]


def _step(env: GymEnv, action: Any) -> tuple[Any, ...]:
    result = env.step(action)
    if not isinstance(result, tuple) or len(result) != 5:
        raise BadValueError(
            "step() should give (observation, reward, terminated, truncated, info), but gave "
            + (f"{len(result)} values" if isinstance(result, tuple) else brief(result))
        )
    return result


def _number(value: Any) -> float | None:
    if isinstance(value, float | int):
        return float(value)
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return float(array.item()) if array.size == 1 and array.dtype.kind in "fiub" else None


def _reward(value: Any) -> float:
    number = _number(value)
    if number is None:
        raise BadValueError(f"reward should be one number, but is {brief(value)}")
    if not abs(number) <= FLOAT32_MAX:
        raise BadValueError(
            f"reward should be finite, but is {'NaN' if np.isnan(number) else number}"
        )
    return number


def _flag(value: Any, what: str) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    number = _number(value)
    if number not in (0, 1):
        raise BadValueError(f"{what} should be true or false, but is {brief(value)}")
    return bool(number)


def _extra(info: Any, key: str) -> float:
    number = _number(info.get(key)) if isinstance(info, dict) else None
    return np.nan if number is None else number

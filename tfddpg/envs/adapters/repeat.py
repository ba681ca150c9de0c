"""Holding each action for several steps of a task."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tfddpg.core.masks import mask_in
from tfddpg.envs.adapters.results import is_vector, read_flag, read_reward, step_result


def mask_method(env: gym.Env[Any, Any]) -> Callable[[], Any] | None:
    """The environment's `action_masks`, if it has one."""
    method = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return method if callable(method) else None


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any]):
    """Takes each action `times` times, and gives the sum of the rewards and the last observation.

    A hold ends early when the episode ends or the action mask changes.

    Attributes:
        between_steps: Called after each step of a hold but the last.
        earlier_infos: Those of these steps, in the latest hold.
    """

    def __init__(self, env: gym.Env[Any, Any], times: int) -> None:
        super().__init__(env)
        self.times = times
        self.between_steps: Callable[[], None] | None = None
        self._mask_method = mask_method(env)
        self._mask: Any = None
        self.earlier_infos: list[Any] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, **{"options": options} if options else {})
        if isinstance(result, tuple) and len(result) == 2:  # the stepper explains any other
            self._mask_changed(*result)
        return result

    def _mask_changed(self, observation: Any, info: Any) -> bool:
        before, mask = self._mask, mask_in(observation)
        mask = mask_in(info) if mask is None else mask
        mask = self._mask_method() if mask is None and self._mask_method else mask
        if mask is None and before is None:
            return False
        self._mask = copy.deepcopy(mask)
        return not data_equivalence(before, mask)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total: Any = 0.0
        self.earlier_infos = []
        for left in reversed(range(self.times)):
            seen, reward, ended, cut, info = step_result(self.env.step(copy.deepcopy(action)))
            total += np.array(reward, float) if is_vector(reward) else read_reward(reward)
            ended, cut = read_flag(ended, "terminated"), read_flag(cut, "truncated")
            if ended or cut or self._mask_changed(seen, info) or not left:
                break
            self.earlier_infos.append(copy.copy(info))
            if self.between_steps:
                self.between_steps()
        return seen, total, ended, cut, info

"""Hindsight works out rewards beneath the wrappers, so those must leave goals and rewards alone."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.envs.adapters.instance import GymEnv
from tfddpg.envs.adapters.layers import wrappers_of

GOALS = "achieved_goal", "desired_goal"


def _goals_and_reward(result: tuple[Any, ...]) -> dict[str, np.ndarray]:
    return {"reward": np.array(result[1])} | {key: np.array(result[0][key]) for key in GOALS}


class GoalTap(gym.Wrapper[Any, Any, Any, Any]):
    """Lies on whatever has `compute_reward`, and notes what its last step gave."""

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.given = _goals_and_reward(result)
        return result


class GoalCheck(gym.Wrapper[Any, Any, Any, Any]):
    """Lies above all wrappers, and compares what comes out of them with that."""

    def __init__(self, env: GymEnv, tap: GoalTap) -> None:
        super().__init__(env)
        self._tap = tap

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        for name, seen in _goals_and_reward(result).items():
            given = self._tap.given[name]
            if given.shape != seen.shape or not np.allclose(seen, given, 1e-4, 0):
                raise RunError(
                    f"a wrapper turned the {name} {given} into {seen}, so hindsight would learn "
                    "wrong rewards. Give the wrapper a compute_reward of its own, or start a new "
                    "run with her=false. If the change has no bearing on goals, set "
                    "her_checks_rewards=false"
                )
        return result


def with_goal_check(env: GymEnv) -> GymEnv:
    """The environment, which now stops at a step whose goals or reward a wrapper has changed."""
    for layer in wrappers_of(env):
        if hasattr(layer, "compute_reward"):
            break
        if hasattr(layer.env, "compute_reward"):
            layer.env = GoalTap(layer.env)
        if isinstance(layer.env, GoalTap):
            return GoalCheck(env, layer.env)
    return env

"""The stand-in for the environment of a run that learns from a log alone."""

from typing import Any

import gymnasium as gym

from tfddpg.core.errors import InputError
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_spaces import to_gymnasium


class NoEnvironment(gym.Env[Any, Any]):
    """It has only the spaces. A stored run names it as its environment."""

    def __init__(self, spec: EnvSpec) -> None:
        self.observation_space = to_gymnasium(spec.solo.observation)
        self.action_space = to_gymnasium(spec.solo.action)

    def reset(self, **_: Any) -> Any:
        raise InputError("This run has a log, and no environment. Name one with --env.")

"""The environments of CommonPower, a library for the control of power systems."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.envs.adapters.tuple_team import TupleTeam


def is_commonpower(thing: object) -> bool:
    """Whether its class is one of that library's, or comes from one."""
    return any(kind.__module__.startswith("commonpower.") for kind in type(thing).__mro__)


class GlobalSeeding(gym.Wrapper[Any, Any, Any, Any]):
    """Gives an environment its own states of Python's and NumPy's global generators.

    CommonPower draws each day and each first charge from those, whatever the seed of its `reset`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._seeds = np.random.default_rng()
        self._states: Any = None

    @contextmanager
    def _own_generators(self) -> Iterator[None]:
        def swap() -> None:
            ours, self._states = self._states, (random.getstate(), np.random.get_state())
            random.setstate(ours[0])
            np.random.set_state(ours[1])

        swap()
        try:
            yield
        finally:
            swap()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        drawn = int(self._seeds.integers(2**32))
        self._states = (
            random.Random(drawn).getstate(),
            np.random.RandomState(drawn).get_state(),
        )
        with self._own_generators():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._own_generators():
            return self.env.step(action)


class PowerTeam(TupleTeam):
    """A `MultiAgentWrapper`, whose shared observation is the state."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.state_space = env.get_wrapper_attr("share_observation_space")[0]

    def state(self) -> Any:
        return self.env.get_wrapper_attr("last_shared_obs")

    def joint_action(self, actions: list[Any]) -> Any:
        """It takes each action as a batch of one."""
        return [action[None] for action in actions]


def seeded(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """One of its environments, made to follow its seed."""
    if env is env.unwrapped:
        raise InputError(
            "CommonPower's bare ControlEnv pays its rewards in a dict. Pass wrapper="
            "SingleAgentWrapper or wrapper=MultiAgentWrapper to create_env_func."
        )
    return GlobalSeeding(env)

"""The classes that a KODOKU environment subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.core.errors import InputError, brief


class EnvWrapper(ABC):
    """One agent. `config["fn"]` gives a scenario's name and its config, at each reset.

    Attributes:
        env: What `initialize_env` gave for the present scenario.
        np_random: The trainer seeds it before each reset. Draw from it, and a run repeats.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config_fn: Callable[[], Any] = config["fn"]
        self.np_random = np.random.default_rng()
        self._next_scenario()

    def _next_scenario(self) -> None:
        given = self.config_fn()
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise InputError(
                f"env_config_fn should return (scenario name, config), but gave {brief(given)}."
            )
        self.scenario_name, self.config = given
        self.env = self.initialize_env(self.config)

    def reset(self) -> Any:
        """Build the next scenario, and give its first observations."""
        self._next_scenario()
        return self.reset_impl()

    @abstractmethod
    def initialize_env(self, config: Any) -> Any:
        """The simulator for a scenario."""

    @abstractmethod
    def reset_impl(self) -> Any:
        """The first observations of `env`."""

    @abstractmethod
    def step(self, action: Any) -> tuple[Any, ...]:
        """Observations, rewards, dones and info; or Gymnasium's five values.

        A true `TimeLimit.truncated` in an agent's info marks its end as a time limit.
        """

    @abstractmethod
    def get_spaces(self) -> Any:
        """The observation space and the action space."""

    def log(self) -> Any:
        """What `trainer.log()` keeps of the last step."""
        return {}

    def render(self, mode: str = "human") -> Any:
        """A picture, if a subclass draws one."""
        return None


class MultiEnvWrapper(EnvWrapper):
    """Several agents. All values are dicts by agent, and spaces are a dict by policy id.

    The agents are `possible_agents` if a subclass has that, and else those of the first reset.
    """

    @abstractmethod
    def get_policy_mapping_fn(self) -> Callable[..., str]:
        """The function from `(agent_id, episode, **kwargs)` to a policy id."""


class GymEnv(EnvWrapper):
    """A scenario's config is the arguments of `gymnasium.make`."""

    def initialize_env(self, config: Mapping[str, Any]) -> gym.Env[Any, Any]:
        if old := getattr(self, "env", None):
            old.close()
        return gym.make(**config)

    def reset_impl(self) -> Any:
        return self.env.reset(seed=int(self.np_random.integers(2**31)))[0]

    def step(self, action: Any) -> tuple[Any, ...]:
        return tuple(self.env.step(action))

    def get_spaces(self) -> Any:
        return self.env.observation_space, self.env.action_space

    def render(self, mode: str = "human") -> Any:
        return self.env.render()

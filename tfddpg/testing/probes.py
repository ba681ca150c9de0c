"""Tiny environments whose values are known."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

#: A reward, whether the task ended, and whether time ran out.
Move = tuple[float, bool, bool]


class Probe(gym.Env[Any, Any]):
    """The observation is one number. Actions are a Box or, for `discrete`, its two ends."""

    def __init__(self, discrete: bool = False) -> None:
        self.observation_space = spaces.Box(-1, 1, (1,))
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,))
        self.discrete = discrete

    def start(self) -> float:
        """The first observation."""
        return 0.0

    def move(self, action: float) -> Move:
        """One step, for an action in [-1, 1]."""
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.x, self.t = self.start(), 0
        return np.array([self.x], np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.t += 1
        reward, terminated, truncated = self.move(2 * action - 1 if self.discrete else action[0])
        return np.array([self.x], np.float32), float(reward), terminated, truncated, {"t": self.t}


class Constant(Probe):
    """One step, reward 1. The value is 1."""

    def move(self, action: float) -> Move:
        return 1, True, False


class Seen(Probe):
    """One step, and the reward is the observation, -1 or 1."""

    def start(self) -> float:
        return float(self.np_random.choice([-1.0, 1.0]))

    def move(self, action: float) -> Move:
        return self.x, True, False


class Delayed(Probe):
    """Observes 0, then 1, then ends with reward 1. The values are gamma and 1."""

    def move(self, action: float) -> Move:
        self.x = 1.0
        return self.t == 2, self.t == 2, False


class Choice(Seen):
    """One step, and the reward is observation x action. The best action is the observation."""

    def move(self, action: float) -> Move:
        return self.x * action, True, False


class Endless(Probe):
    """Reward 1 for ever, cut only by a time limit. The value is 1 / (1 - gamma)."""

    def move(self, action: float) -> Move:
        return 1, False, self.t == 5


class Walk(Probe):
    """A noisy walk in which every random number matters. Episodes end in both ways."""

    def start(self) -> float:
        return self.np_random.uniform(-0.5, 0.5)

    def move(self, action: float) -> Move:
        self.x = float(np.clip(self.x + 0.2 * action + self.np_random.normal(0, 0.1), -1, 1))
        return -abs(self.x), abs(self.x) == 1, self.t == 13


class InOtherUnits(gym.Wrapper[Any, Any, Any, Any]):
    """A probe whose sensor reads `offset + sensor * x`, and whose rewards are times `reward`.

    Attributes:
        plain: The probe's own latest observation.
    """

    def __init__(self, env: Probe, sensor: float, offset: float, reward: float) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self._sensor, self._offset, self._reward = sensor, offset, reward

    def reading(self, x: np.ndarray) -> np.ndarray:
        """What the sensor gives for the probe's own observation."""
        return np.asarray(self._offset + self._sensor * x.astype(float), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.plain, info = self.env.reset(seed=seed)
        return self.reading(self.plain), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.plain, reward, ended, cut, info = self.env.step(action)
        return self.reading(self.plain), self._reward * float(reward), ended, cut, info


class Side(ParallelEnv):  # type: ignore[misc]
    """Agents that each play a Gymnasium environment of their own. They leave as theirs end."""

    def __init__(self, *makers: Callable[[], gym.Env[Any, Any]]) -> None:
        self.envs = {f"player_{i}": make() for i, make in enumerate(makers or [Walk, Walk])}
        self.possible_agents, self.metadata = list(self.envs), {"name": "Side"}

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.envs[agent].observation_space

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.envs[agent].action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], ...]:
        self.agents = list(self.envs)
        seeds = [None if seed is None else seed + i for i in range(len(self.agents))]
        results = {a: self.envs[a].reset(seed=x) for a, x in zip(self.agents, seeds, strict=True)}
        return tuple({agent: result[i] for agent, result in results.items()} for i in range(2))

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        assert set(actions) == set(self.agents)
        results = {agent: self.envs[agent].step(actions[agent]) for agent in self.agents}
        self.agents = [agent for agent, result in results.items() if not any(result[2:4])]
        return tuple({agent: result[i] for agent, result in results.items()} for i in range(5))

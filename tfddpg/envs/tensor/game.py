"""The interface of a turn-based game written in TensorFlow, and its view as a PettingZoo one."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import AECEnv

from tfddpg.core.masks import MASK_KEY, mask_in
from tfddpg.envs.tensor.team import TensorFlowTeam, ZooView


class TensorFlowGame(TensorFlowTeam):
    """A `TensorFlowTeam` whose players take turns. `step` should read only the mover's action."""

    @abstractmethod
    def mover(self, state: Any) -> Any:
        """[B] the place in `possible_agents` of the player whose turn it is."""

    def state_from(self, observation: Any) -> Any:
        """The state, from [B, ...] observations of the player to move. None if they do not tell."""
        return None

    def to_pettingzoo(self, render_mode: str | None = None) -> GameView:
        """One such game as an AEC environment. tfddpg still compiles it, if unwrapped."""
        return GameView(self, render_mode)


class GameView(AECEnv):  # type: ignore[misc]
    """A `TensorFlowGame` stepped from Python."""

    def __init__(self, inner: TensorFlowGame, render_mode: str | None = None) -> None:
        self.parallel = view = ZooView(inner, render_mode)
        self.metadata, self.render_mode = view.metadata, view.render_mode
        self.possible_agents = view.possible_agents

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.parallel.observation_space(agent)

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.parallel.action_space(agent)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._seen, self.infos = self.parallel.reset(seed)
        self.agents, self.agent_selection = list(self._seen), self.parallel.acting[0]
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))

    def observe(self, agent: str) -> Any:
        return self._seen[agent]

    def step(self, action: Any) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        mask = mask_in(self._seen[mover])
        mask = self.infos[mover].get(MASK_KEY) if mask is None else mask
        space = self.action_space(mover)
        if mask is not None and isinstance(space, gym.spaces.Discrete):
            legal = np.flatnonzero(mask) + space.start
            if action not in legal:
                raise ValueError(f"{mover} may play one of {legal.tolist()}, but not {action}.")
        results = self.parallel.step(dict.fromkeys(self.agents, action))
        self._seen, self.rewards, self.terminations, self.truncations, self.infos = results
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()
        following = self.agents[(self.agents.index(mover) + 1) % len(self.agents)]
        self.agent_selection = (self.parallel.acting or [following])[0]

    def render(self) -> np.ndarray | None:
        return self.parallel.render()

    def close(self) -> None:
        """Nothing is held."""

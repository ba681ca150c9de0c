"""The interface of a team's environment written in TensorFlow, and its view as a PettingZoo one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from tfddpg.core.errors import InputError
from tfddpg.core.masks import MASK_KEY
from tfddpg.core.records import OUTCOME_KEY
from tfddpg.core.seeding import drawn_episode
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.envs.canvas import check_render_mode
from tfddpg.envs.tensor.env import TensorFlowEnv

if TYPE_CHECKING:
    from tfddpg.core.records import Observations
    from tfddpg.envs.tensor.batch import TensorBatch


class TensorFlowTeam(TensorFlowEnv):
    """A `TensorFlowEnv` for `P` agents that have the same spaces.

    Observations, actions, masks and rewards are [B, P, ...]. `terminated` is [B], and ends the
    episode for all.

    Attributes:
        possible_agents: The names of the agents.
        observation_space, action_space: Those of one agent.
        state_space: The space of `global_state`, if there is one.
        pays_absent: Whether agents that are not `alive` keep their rewards.
        hidden_information: Whether the state holds what a player must not know.
    """

    possible_agents: Sequence[str]
    state_space: gym.Space[Any] | None = None
    pays_absent = hidden_information = False
    render_fps = 10

    def alive(self, state: Any) -> Any:
        """[B, P] who takes part. By default all do. An episode ends when no one does."""
        return None

    def global_state(self, state: Any) -> Any:
        """What central critics see, nested as `state_space` is."""
        raise InputError(f"{type(self).__name__} has a state_space, so it needs global_state().")

    def render(self, state: Any) -> np.ndarray | None:
        """An [H, W, 3] uint8 picture of one environment's state, which comes as NumPy arrays."""
        return None

    def scripted(self, observation: Any) -> Any:
        """The [B, P, ...] actions of a fixed opponent, from NumPy observations. None by default."""
        return None

    def to_pettingzoo(self, render_mode: str | None = None) -> ZooView:
        """One such environment for any PettingZoo tool. tfddpg still compiles it, if unwrapped."""
        return ZooView(self, render_mode)

    def to_gymnasium(self, max_episode_steps: int | None = None) -> gym.Env[Any, Any]:
        raise InputError(f"{type(self).__name__} has several agents. Use to_pettingzoo().")


class ZooView(ParallelEnv):  # type: ignore[misc]
    """A `TensorFlowTeam` stepped from Python."""

    def __init__(self, inner: TensorFlowTeam, render_mode: str | None = None) -> None:
        name = inner.tfddpg_name
        for needed in ("possible_agents", "observation_space", "action_space"):
            if getattr(inner, needed, None) is None:
                raise InputError(f"{name} has no {needed}. Set self.{needed} in its constructor.")
        self.inner, self.limit = inner, inner.max_episode_steps
        self.render_mode = check_render_mode(render_mode)
        self.metadata = {
            "name": name,
            "render_modes": ["rgb_array"],
            "render_fps": inner.render_fps,
            "hidden_information": inner.hidden_information,
        }
        self.possible_agents = list(inner.possible_agents)
        self.agents: list[str] = []
        self._observation_spaces = {
            a: deepcopy(inner.observation_space) for a in self.possible_agents
        }
        self._action_spaces = {a: deepcopy(inner.action_space) for a in self.possible_agents}
        self.state_space = inner.state_space
        self.batch: TensorBatch | None = None
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], ...]:
        from tfddpg.envs.tensor.batch import TensorBatch

        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.batch = self.batch or TensorBatch(self.inner, 1, None, 0, needs=None)
        self._length, self.agents = 0, []
        return self._look(self.batch.reset(drawn_episode(self._rng)))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if self.batch is None or not self.agents:
            raise gym.error.ResetNeeded("Call reset() before step().")
        group = self.batch.rules.group
        taken = blank_value(group.action, (1, len(group.players)))
        for place, agent in enumerate(self.possible_agents):
            if agent in self.agents:
                parts = group.action.split(actions[agent], "action")
                for name, leaf in group.action.leaves.items():
                    taken[name][0, place] = leaf.read(parts[name], "action")
        step = self.batch.step({group.name: taken})
        self._length += 1
        seen, infos = self._look(step.final)
        paid = dict(zip(self.possible_agents, step.reward[group.name][0].tolist(), strict=True))
        ended = {agent: agent not in self.agents for agent in seen}
        is_cut = self._length == self.limit or bool(step.truncated[0])
        cut = {agent: is_cut and not ended[agent] for agent in seen}
        self.agents = [agent for agent in self.agents if not cut[agent]]
        for info in infos.values():
            info |= {key: float(values[0]) for key, values in step.extras.items()}
        outcome = step.final.views[group.name].outcome
        if outcome is not None and not self.agents:
            for agent, result in zip(self.possible_agents, outcome[0].tolist(), strict=True):
                infos.get(agent, {})[OUTCOME_KEY] = result
        rewards = paid if self.inner.pays_absent else {agent: paid[agent] for agent in seen}
        return seen, rewards, ended, cut, infos

    def _look(self, observations: Observations) -> tuple[dict[str, Any], ...]:
        """Observations and infos of those who were or are alive, and the new `agents`."""
        assert self.batch
        group, before = self.batch.rules.group, self.agents
        view, self._observations = observations.views[group.name], observations
        seen, infos, self.agents = {}, {}, []
        self.acting = [
            a for a, acts in zip(self.possible_agents, view.acting[0], strict=True) if acts
        ]
        for place, agent in enumerate(self.possible_agents):
            if view.alive[0, place]:
                self.agents.append(agent)
            if view.alive[0, place] or agent in before:
                leaves = {name: array[0, place] for name, array in view.observation.items()}
                seen[agent] = group.observation.join(leaves)
                legal = None if view.legal is None else view.legal[0, place].astype(np.int8)
                infos[agent] = {} if legal is None else {MASK_KEY: legal}
        return seen, infos

    def state(self) -> Any:
        if self.batch is None or self.batch.spec.state is None or self._observations.state is None:
            raise NotImplementedError("state() needs a state_space, and a reset() before it.")
        return self.batch.spec.state.join({n: a[0] for n, a in self._observations.state.items()})

    def render(self) -> np.ndarray | None:
        if self.render_mode is None or self.batch is None:
            return None
        return self.inner.render(self.batch.first_state())

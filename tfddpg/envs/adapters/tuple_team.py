"""A Gymnasium environment with one entry for each agent in its tuples, as a PettingZoo one."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from tfddpg.core.errors import InputError, brief
from tfddpg.core.masks import MASK_KEY
from tfddpg.core.spaces import BadValueError
from tfddpg.core.spec import numbered_agents
from tfddpg.envs.adapters.results import read_flag, read_reset, step_result

_SPACES = "observation_space", "action_space"


def has_tuples(env: gym.Env[Any, Any]) -> bool:
    """Whether both of its spaces could hold an entry for each agent."""
    return all(isinstance(getattr(env, name), gym.spaces.Tuple | list | tuple) for name in _SPACES)


def has_lists(env: gym.Env[Any, Any]) -> bool:
    """Whether they are plain lists of spaces, which no single agent has."""
    return all(isinstance(getattr(env, name), list | tuple) for name in _SPACES)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


class TupleTeam(ParallelEnv):  # type: ignore[misc]
    """Its agents are `agent_0`, `agent_1` and so on. A single reward or flag holds for them all.

    Attributes:
        pays_each: Whether the last step gave a reward for each agent.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self.env, inner = env, env.unwrapped
        name = inner.spec.id if inner.spec else type(inner).__name__
        self.metadata, self.render_mode = {**env.metadata, "name": name}, env.render_mode
        seen, taken = (list(getattr(env, space)) for space in _SPACES)
        if len(seen) != len(taken) or not seen:
            raise InputError(
                f"A team needs one observation space and one action space for each agent, but "
                f"{name} has {len(seen)} and {len(taken)}. Make both tuples equally long, or if it "
                "is a single agent, use ppo."
            )
        self.possible_agents = numbered_agents(len(seen))
        self._seen, self._taken = (
            dict(zip(self.possible_agents, spaces, strict=True)) for spaces in (seen, taken)
        )
        self.agents: list[str] = []
        self.state_space, self.pays_each = getattr(inner, "state_space", None), False

    def observation_space(self, agent: str) -> Any:
        return self._seen[agent]

    def action_space(self, agent: str) -> Any:
        return self._taken[agent]

    @property
    def np_random(self) -> np.random.Generator:
        """The environment's."""
        return self.env.unwrapped.np_random

    def state(self) -> Any:
        return self.env.get_wrapper_attr("state")()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        seen, *_, info = read_reset(self.env.reset(seed=seed))
        self.agents, self._last = list(self.possible_agents), dict[str, Any]()
        return self._by_agent(seen, "observations"), self._infos(info)

    def joint_action(self, actions: list[Any]) -> Any:
        """What the environment's `step` takes."""
        return tuple(actions)

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        """An agent that has left goes on with its last action."""
        self._last |= actions
        joint = self.joint_action([self._last[agent] for agent in self.possible_agents])
        seen, reward, ended, cut, info = step_result(self.env.step(joint))
        self.pays_each = _is_sequence(reward) and len(reward) > 1
        ends, cuts = self._flags(ended, "terminated"), self._flags(cut, "truncated")
        self.agents = [agent for agent in self.agents if not (ends[agent] or cuts[agent])]
        rewards = self._for_each(reward, "the reward")
        return self._by_agent(seen, "observations"), rewards, ends, cuts, self._infos(info)

    def _by_agent(self, values: Any, what: str, other: str = "") -> dict[str, Any]:
        if not _is_sequence(values) or len(values) != len(self.possible_agents):
            raise BadValueError(
                f"{what} should be {other}a tuple or list with an entry for each of the "
                f"{len(self.possible_agents)} agents, but got {brief(values)}"
            )
        return dict(zip(self.possible_agents, values, strict=True))

    def _flags(self, value: Any, what: str) -> dict[str, bool]:
        if isinstance(value, bool | np.bool_):
            return dict.fromkeys(self.possible_agents, bool(value))
        return {agent: read_flag(x, what) for agent, x in self._for_each(value, what).items()}

    def _for_each(self, value: Any, what: str) -> dict[str, Any]:
        if value.size == 1 if isinstance(value, np.ndarray) else np.isscalar(value):
            return dict.fromkeys(self.possible_agents, value)
        return self._by_agent(value, what, "one value for the whole team, or ")

    def _infos(self, info: Any) -> dict[str, Any]:
        if _is_sequence(info):
            return self._by_agent(info, "info", "one dict, or ")
        if not isinstance(info, Mapping) or info.get(MASK_KEY) is None:
            return dict(info or {})
        masks = self._by_agent(info[MASK_KEY], f"info[{MASK_KEY!r}]")
        return {agent: {**info, MASK_KEY: mask} for agent, mask in masks.items()}

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

"""A PettingZoo environment, with its agents sorted into groups of equal spaces."""

import contextlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.padding import padded
from tfddpg.core.spaces import Space
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.envs.adapters.gym_spaces import from_gymnasium, observation_space
from tfddpg.envs.adapters.tuple_team import TupleTeam

_tell_once = cache(notice)  # a run makes several environments


class Team:
    """What the library needs to know of one such environment.

    Attributes:
        limit: A time limit that the library counts itself, beside any that the environment has.
        repeat: The steps for which each action is held.
        pads: Whether its `spec` merges unlike agents.
        between_steps: Called after each step of a hold but the last.
        agents: The environment's own id of each agent, by its name as text.
    """

    def __init__(self, env: Any, limit: int | None = None) -> None:
        self.env, self.limit, self.repeat, self.pads = env, limit, 1, False
        self.between_steps: Callable[[], None] | None = None
        self.unwrapped = getattr(env, "unwrapped", env)
        self.name = str(getattr(env, "metadata", {}).get("name") or type(self.unwrapped).__name__)
        self.turns = isinstance(env, AECEnv) or hasattr(env, "agent_iter")
        possible = list(getattr(env, "possible_agents", ()))
        self.agents = {str(agent): agent for agent in possible}
        if not possible or len(self.agents) < len(possible):
            raise InputError(
                f"{self.name} needs possible_agents: a list of all that can ever take part, each "
                f"with its own name, but has {brief(possible)}. Set it in the constructor."
            )

    @property
    def spec(self) -> EnvSpec:
        """The groups, in the order of their first agents, and the global state if there is one."""
        return self._padded_spec if self.pads else self._own_spec

    @cached_property
    def _padded_spec(self) -> EnvSpec:
        return padded(self._own_spec)

    @cached_property
    def _own_spec(self) -> EnvSpec:
        found: list[tuple[tuple[Space, Space], list[str]]] = []
        for name in self.agents:
            spaces = self._space("observation", name), self._space("action", name)
            players = next((players for other, players in found if other == spaces), None)
            if players is None:
                found.append((spaces, players := []))
            players.append(name)
        groups = [Group(f"group{i}", tuple(names), *s) for i, (s, names) in enumerate(found)]
        state = None if self.turns else self._state_space()
        return EnvSpec(tuple(groups), state, True, self.turns, isinstance(self.env, TupleTeam))

    def _space(self, kind: str, name: str) -> Space:
        try:
            space = getattr(self.env, f"{kind}_space")(self.agents[name])
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{self.name} needs a method {kind}_space(agent) that knows {name!r}."
            ) from None
        convert = observation_space if kind == "observation" else from_gymnasium
        return convert(space, f"the {kind} space of {name} in {self.name}")

    def _state_space(self) -> Space | None:
        """Without a `state_space`, the only way to learn the state's shape is to look at one."""
        declared = getattr(self.env, "state_space", None)
        method = getattr(type(self.unwrapped), "state", None)
        written = callable(method) and method not in (ParallelEnv.state, AECEnv.state)
        if declared is None and (not written or hasattr(self.env, "state_space")):
            return None
        if declared is None or not written:
            self.env.reset(seed=0)
            try:
                example = self.env.state()
            except (NotImplementedError, AttributeError):
                return None
        with contextlib.suppress(ValueError):  # which InputError is
            if declared is not None:
                return from_gymnasium(declared, "the state space")
            if (array := np.asarray(example)).dtype.kind in "fiub" and array.size:
                return Space.leaf("Box", array.shape, "float32", -np.inf, np.inf)
        _tell_once(
            f"the state() of {self.name} is not used: it needs to be one array of numbers, or to "
            "have a state_space of the kinds that observations may have."
        )
        return None

    def wrap(self, wrapper: Callable[[Any], Any], setting: str) -> None:
        """Put one of our parallel wrappers around the environment, which changes no space."""
        if self.spec.turns:
            raise InputError(
                f"{setting} needs agents who act at once, but {self.name} is turn-based. Leave it "
                "out."
            )
        self.env = wrapper(self.env)

    def render(self) -> Any:
        """The environment's picture."""
        return self.env.render()

    def close(self) -> None:
        """Close the environment."""
        if hasattr(self.env, "close"):
            self.env.close()

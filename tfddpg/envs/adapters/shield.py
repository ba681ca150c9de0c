"""The setting `shield`: a user's function that may put another action in each one's place."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo.utils import BaseParallelWrapper

from tfddpg.core.errors import brief
from tfddpg.core.spaces import BadValueError, Space, field_name
from tfddpg.envs.adapters.corrections import CORRECTED_KEY
from tfddpg.envs.adapters.gym_spaces import from_gymnasium
from tfddpg.envs.adapters.results import step_result

Correct = Callable[[Any, Any], Any]


def within(space: Space, action: Any, what: str) -> dict[str, np.ndarray]:
    """An action's leaves. Raises `BadValueError` unless it lies in the space."""
    parts, leaves = space.split(action, what), {}
    for key, leaf in space.leaves.items():
        leaves[key] = x = leaf.read(parts[key], name := field_name(what, key))
        rounding = 1e-6 * abs(x)
        if (x < leaf.low - rounding).any() or (x > leaf.high + rounding).any():
            raise BadValueError(f"{name} should lie in {leaf}, but is {brief(parts[key])}")
    return leaves


def _checked(space: Space, action: Any) -> Any:
    return space.join({key: x[()] for key, x in within(space, action, "shield's action").items()})


class Shield(gym.Wrapper[Any, Any, Any, Any]):
    """It says in `info` which action was applied."""

    def __init__(self, env: gym.Env[Any, Any], correct: Correct) -> None:
        super().__init__(env)
        self._correct, self._space = correct, from_gymnasium(env.action_space, "the action space")

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._seen = deepcopy(result[0])
        return result

    def step(self, action: Any) -> Any:
        safe = _checked(self._space, self._correct(self._seen, deepcopy(action)))
        *result, info = step_result(self.env.step(deepcopy(safe)))
        self._seen = deepcopy(result[0])
        return *result, {CORRECTED_KEY: safe, **(info or {})}


def applied_actions(space: Space, infos: Sequence[Any]) -> dict[str, np.ndarray]:
    """The [B, 1, ...] leaves that a `Shield` has reported in these."""
    rows = [space.split(info[CORRECTED_KEY], CORRECTED_KEY) for info in infos]
    return {n: np.array([[row[n]] for row in rows], x.dtype) for n, x in space.leaves.items()}


class TeamShield(BaseParallelWrapper):  # type: ignore[misc]
    """The same for a team, whose function is given the dicts of all who act."""

    def __init__(self, env: Any, correct: Correct) -> None:
        super().__init__(env)
        self._correct = correct
        self._spaces = {
            agent: from_gymnasium(env.action_space(agent), "the action space")
            for agent in env.possible_agents
        }

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, **{"options": options} if options else {})
        self._seen = deepcopy(result[0])
        return result

    def step(self, actions: Mapping[Any, Any]) -> Any:
        given = self._correct({agent: self._seen[agent] for agent in actions}, deepcopy(actions))
        if not isinstance(given, Mapping) or given.keys() != actions.keys():
            raise BadValueError(
                f"the shield should give a dict with an action for each of {list(actions)}, but "
                f"gave {brief(given)}"
            )
        safe = {agent: _checked(self._spaces[agent], given[agent]) for agent in actions}
        *result, infos = step_result(self.env.step(deepcopy(safe)))
        self._seen = {**self._seen, **deepcopy(result[0])}
        told = {agent: {CORRECTED_KEY: x, **(infos.get(agent) or {})} for agent, x in safe.items()}
        return *result, {**infos, **told}

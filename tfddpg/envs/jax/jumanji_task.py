"""Jumanji's environments, in the form that the bridge takes."""

import math
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import jumanji
import numpy as np
from jumanji import specs

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.masks import MASK_KEY

#: The parts of a team's observation that have a row for each agent. All see the others whole.
_BY_AGENT = "agents_view", MASK_KEY


def make(name: str, **arguments: Any) -> Any:
    """Jumanji's environment of that name."""
    if name not in (known := jumanji.registered_environments()):
        raise InputError(f"Jumanji has no environment {brief(name)}.{suggestion(name, known)}")
    return jumanji.make(name, **arguments)


def _parts(spec: Any) -> dict[str, Any]:
    return {name: part for name, part in vars(spec).items() if isinstance(part, specs.Spec)}


def _space(spec: Any, skipped_axes: int = 0) -> gym.Space[Any]:
    """Jumanji's bounds are not always kept, so every observation is plain numbers."""
    if not isinstance(spec, specs.Array):
        return gym.spaces.Dict({name: _space(part) for name, part in _parts(spec).items()})
    return gym.spaces.Box(-np.inf, np.inf, spec.shape[skipped_axes:])


def _values(spec: Any, value: Any) -> Any:
    if isinstance(spec, specs.Array):
        return jnp.asarray(value, jnp.float32)
    return {name: _values(part, getattr(value, name)) for name, part in _parts(spec).items()}


class JumanjiTask:
    """A state is Jumanji's and the observation. Choices that share one mask become one choice."""

    def __init__(self, env: Any) -> None:
        self._env, self.name, action = env, f"jumanji/{type(env).__name__}", env.action_spec
        self._seen = _parts(env.observation_spec)
        self._mask = self._seen.pop(MASK_KEY, None)
        self._joint: tuple[int, ...] = ()
        self.observation_space = gym.spaces.Dict({n: _space(x) for n, x in self._seen.items()})
        self.action_space: gym.Space[Any] = specs.jumanji_specs_to_gym_spaces(action)
        if isinstance(action, specs.MultiDiscreteArray) and self._mask is not None:
            counts = tuple(np.ravel(action.num_values).tolist())
            if self._mask.shape == counts:
                self._joint, self.action_space = counts, gym.spaces.Discrete(math.prod(counts))

    def _state(self, state: Any, timestep: Any) -> Any:
        seen = timestep.observation
        values = {name: _values(spec, getattr(seen, name)) for name, spec in self._seen.items()}
        return {"state": state, "seen": values, "legal": getattr(seen, MASK_KEY, None)}

    def reset(self, key: Any) -> Any:
        return self._state(*self._env.reset(key))

    def step(self, state: Any, action: Any, key: Any) -> tuple[Any, ...]:
        action = jnp.stack(jnp.unravel_index(action, self._joint)) if self._joint else action
        after, timestep = self._env.step(state["state"], action)
        ended = timestep.last() & jnp.all(timestep.discount == 0)
        numbers = {n: x for n, x in (timestep.extras or {}).items() if jnp.shape(x) == ()}
        reward = self._reward(timestep.reward)
        return self._state(after, timestep), reward, ended, timestep.last() & ~ended, numbers

    def _reward(self, reward: Any) -> Any:
        return jnp.sum(reward)

    def observe(self, state: Any) -> Any:
        return state["seen"]

    def action_masks(self, state: Any) -> Any:
        return None if state["legal"] is None else jnp.ravel(state["legal"])


class JumanjiTeam(JumanjiTask):
    """Each agent makes one of the choices."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.possible_agents = [f"agent_{number}" for number in range(env.num_agents)]
        self._joint, self.action_space = (), gym.spaces.Discrete(int(env.action_spec.num_values[0]))
        self.observation_space = gym.spaces.Dict(
            {name: _space(spec, name in _BY_AGENT) for name, spec in self._seen.items()}
        )

    def _for_all(self, value: Any) -> Any:
        return jax.tree.map(lambda x: jnp.stack([x] * len(self.possible_agents)), value)

    def _reward(self, reward: Any) -> Any:
        return jnp.broadcast_to(reward, len(self.possible_agents))

    def observe(self, state: Any) -> Any:
        return {n: x if n in _BY_AGENT else self._for_all(x) for n, x in state["seen"].items()}

    def action_masks(self, state: Any) -> Any:
        return state["legal"]


def task_of(env: Any) -> JumanjiTask:
    """A team, if there is one choice for each of its `num_agents`."""
    action, agents = env.action_spec, getattr(env, "num_agents", None)
    is_team = isinstance(action, specs.MultiDiscreteArray) and action.shape == (agents,)
    return (JumanjiTeam if is_team else JumanjiTask)(env)

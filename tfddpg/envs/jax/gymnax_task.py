"""Any object with gymnax's interface, in the form that the bridge takes. It needs no gymnax."""

from typing import Any

import gymnasium as gym
import jax.numpy as jnp
import numpy as np


def _space(space: Any) -> gym.Space[Any]:
    if isinstance(space, gym.Space):
        return space
    if isinstance(parts := getattr(space, "spaces", None), dict):
        return gym.spaces.Dict({name: _space(part) for name, part in parts.items()})
    if parts is not None:
        return gym.spaces.Tuple(map(_space, parts))
    if hasattr(space, "n"):
        return gym.spaces.Discrete(int(space.n))
    low, high = (np.float32(np.broadcast_to(x, space.shape)) for x in (space.low, space.high))
    return gym.spaces.Box(low, high)


class GymnaxTask:
    """A state is the observation and gymnax's own. Steps are those that do not reset."""

    def __init__(self, env: Any, params: Any = None) -> None:
        self._env = env
        self._params = params = env.default_params if params is None else params
        self.name = f"gymnax/{getattr(env, 'name', type(env).__name__)}"
        self.observation_space = _space(env.observation_space(params))
        self.action_space = _space(env.action_space(params))
        self.max_episode_steps = int(getattr(params, "max_steps_in_episode", 0)) or None

    def reset(self, key: Any) -> Any:
        seen, state = self._env.reset_env(key, self._params)
        return {"seen": seen, "state": state, "steps": jnp.int32(0)}

    def step(self, state: Any, action: Any, key: Any) -> tuple[Any, ...]:
        """Before version 1, gymnax says `done` at its time limit too, which is no true end."""
        seen, after, reward, done, info = self._env.step_env(
            key, state["state"], action, self._params
        )
        steps = state["steps"] + 1
        cut = steps == (self.max_episode_steps or -1)
        numbers = {name: x for name, x in info.items() if getattr(x, "shape", None) == ()}
        state = {"seen": seen, "state": after, "steps": steps}
        return state, jnp.reshape(reward, ()), jnp.reshape(done, ()) & ~cut, cut, numbers

    def observe(self, state: Any) -> Any:
        return state["seen"]

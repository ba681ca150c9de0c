"""Pgx's games and MinAtar, in the form that the bridge takes."""

from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pgx

from tfddpg.core.errors import InputError, brief, suggestion

_HIDE_INFORMATION = "bridge_bidding", "kuhn_poker", "leduc_holdem", "mahjong", "sparrow_mahjong"


def make(name: str, **arguments: Any) -> Any:
    """Pgx's environment of that name."""
    if name not in (known := pgx.available_envs()):
        raise InputError(f"Pgx has no game {brief(name)}.{suggestion(name, known)}")
    env = pgx.make(name)
    if arguments and (env := type(env)(**arguments)).id != name:
        raise InputError(
            f"With these arguments alone, Pgx makes {env.id} in place of {name}. Give the size as "
            "well, or make the game in a function of your own."
        )
    return env


class PgxTask:
    """A state is Pgx's without its observation, which a search would copy into every node."""

    def __init__(self, env: Any) -> None:
        self._env, self.name = env, f"pgx/{env.id}"
        state = jax.eval_shape(env.init, jax.ShapeDtypeStruct((2,), "uint32"))
        self._seen = seen = state.observation
        low, high, dtype = (0, 1, np.int8) if seen.dtype == bool else (-np.inf, np.inf, np.float32)
        self.observation_space = gym.spaces.Box(low, high, seen.shape, dtype)
        self.action_space = gym.spaces.Discrete(state.legal_action_mask.shape[0])

    def reset(self, key: Any) -> Any:
        return self._env.init(key).replace(observation=None)

    def _moved(self, state: Any, action: Any, key: Any) -> Any:
        whole = state.replace(observation=jnp.zeros(self._seen.shape, self._seen.dtype))
        return self._env.step(whole, action, key).replace(observation=None)

    def step(self, state: Any, action: Any, key: Any) -> tuple[Any, ...]:
        state = self._moved(state, action, key)
        return state, state.rewards[0], state.terminated, state.truncated, {}

    def observe(self, state: Any) -> Any:
        return self._env.observe(state)

    def action_masks(self, state: Any) -> Any:
        return state.legal_action_mask


class PgxGame(PgxTask):
    """Pgx draws who moves first."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.possible_agents = [f"player_{seat}" for seat in range(env.num_players)]
        self.hidden_information = env.id in _HIDE_INFORMATION

    def mover(self, state: Any) -> Any:
        return state.current_player

    def step(self, state: Any, action: Any, key: Any) -> tuple[Any, ...]:
        state = self._moved(state, action[state.current_player], key)
        return state, state.rewards, state.terminated, state.truncated, {}

    def observe(self, state: Any) -> Any:
        seats = range(len(self.possible_agents))  # the public `observe` is losing this argument
        return jnp.stack([self._env._observe(state, jnp.int32(seat)) for seat in seats])

    def action_masks(self, state: Any) -> Any:
        return jnp.stack([state.legal_action_mask] * len(self.possible_agents))


def task_of(env: Any) -> PgxTask:
    """For one player or several."""
    return PgxTask(env) if env.num_players == 1 else PgxGame(env)

"""Giving the resets of an environment options."""

from copy import copy, deepcopy
from typing import Any

import gymnasium as gym
from pettingzoo.utils import BaseParallelWrapper

from tfddpg.core.errors import InputError
from tfddpg.envs.adapters.instance import EnvInstance, name_of
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.vector import VectorView


class _Giver:
    env: Any
    options: dict[str, Any]

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=seed, options=deepcopy(self.options))


class _GymGiver(_Giver, gym.Wrapper[Any, Any, Any, Any]):
    pass


class _TeamGiver(_Giver, BaseParallelWrapper):  # type: ignore[misc]
    pass


def with_options(env: EnvInstance) -> tuple[EnvInstance, Any]:
    """The same environment, and the object whose attribute `options` its resets are given."""
    if isinstance(env, VectorView):
        raise InputError(
            f"eval_options needs to reset each episode, but {name_of(env)} is a vector environment "
            "that resets itself. Give a single one as eval_env."
        )
    if not isinstance(env, Team):
        return (giver := _GymGiver(env)), giver
    (team := copy(env)).wrap(_TeamGiver, "eval_options")
    return team, team.env

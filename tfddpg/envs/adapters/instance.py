"""An environment that has been made: its name and its spaces."""

from typing import Any

import gymnasium as gym

from tfddpg.core.errors import InputError
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_spaces import from_gymnasium, observation_space, to_gymnasium
from tfddpg.envs.adapters.solo import Solo
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.vector import VectorView

GymEnv = gym.Env[Any, Any]
EnvInstance = GymEnv | Team


def spec_of(env: EnvInstance) -> EnvSpec:
    """An environment's players and spaces."""
    if isinstance(env, Team):
        return env.spec
    name = name_of(env)
    return EnvSpec.single(
        observation_space(env.observation_space, f"the observation space of {name}"),
        from_gymnasium(env.action_space, f"the action space of {name}"),
    )


def name_of(env: EnvInstance) -> str:
    """An environment's id, or else its class."""
    if isinstance(env, Team):
        return env.name
    inner = env.unwrapped
    if isinstance(inner, VectorView | Solo) and not inner.spec:
        return inner.name
    return inner.spec.id if inner.spec else getattr(inner, "tfddpg_name", type(inner).__name__)


#: What to do with a policy that has a log's spaces, where an environment has others.
FROM_A_LOG = " Train that run with --env, so that it gets these spaces and not its log's."


class NoEnvironment(gym.Env[Any, Any]):
    """It has only the spaces. A stored run names it as its environment."""

    def __init__(self, spec: EnvSpec) -> None:
        self.observation_space = to_gymnasium(spec.solo.observation)
        self.action_space = to_gymnasium(spec.solo.action)

    def reset(self, **_: Any) -> Any:
        raise InputError("This run has a log, and no environment. Name one with --env.")

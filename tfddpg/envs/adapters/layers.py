"""The wrappers around an environment."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

#: The packages whose environments and wrappers are known to follow Gymnasium's conventions.
_STANDARD = ("gymnasium.", "pettingzoo.", "mpe2.", "ale_py.", "minigrid.", "tfddpg.envs.")
#: Wrappers that only check, adapt or end steps, so that a compiled task needs none of them.
IDLE = frozenset({"PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "FiveValues"})
#: With those, the ones that hand every observation and reward on as it is.
ONLOOKERS = IDLE | {
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
    *("ActionRepeat", "MaskTap", "RewardTally", "RewardReport"),
}
#: The attribute in which one of our wrappers names the keys of `info` that a step must hand on.
OWN_EXTRAS = "tfddpg_extras"


def wrappers_of(env: Any) -> Iterator[Any]:
    """Gymnasium's wrappers and vector wrappers, outermost first."""
    env = getattr(env, "vector_env", env)
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env


def is_standard(layer: Any) -> bool:
    """Whether a wrapper or a bare environment is from a package that we know."""
    return type(layer).__module__.startswith(_STANDARD)

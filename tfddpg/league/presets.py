"""Fitting a league's presets to the arguments of the built-in games."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.envs.tasks.battlefield.rules import Scenario


def fitted(preset: dict[str, Any], env_name: str, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A preset without what the arguments of its game have made untrue."""
    if env_name == "RockPaperScissors-v0" and "payoffs" in env_kwargs:
        table = np.array(env_kwargs["payoffs"])
        return preset | {"symmetric": bool((table == -table.T).all())}
    if env_name != "BattlefieldSym-v0":
        return preset
    scenario = Scenario.read({n: x for n, x in env_kwargs.items() if n != "render_mode"}, True)
    own_limit = {"max_episode_steps": None} if "timelimit" in env_kwargs else {}
    return preset | {"symmetric": scenario.is_even} | own_limit

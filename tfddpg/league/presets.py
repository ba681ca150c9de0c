"""A league's settings for the games that it has been tuned on, with PPO as the learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.envs.tasks.battlefield.rules import Scenario

_BATTLEFIELD = {
    "steps": 3_000_000,
    "env_kwargs": {"distance_cost": 0.06},  # or units learn to wait by a wall
    "num_envs": 128,
    "n_steps": 128,
    "batch_size": 2048,
    "n_epochs": 1,
    "gamma": 0.995,
    "gae_lambda": 0.93,
    "learning_rate": 2e-3,
    "lr_schedule": "linear",
    "log_std_init": -0.5,
    "normalize_observations": True,
    "ent_coef": 0.0,
    "pool_size": 6,
    "snapshot_every": 500_000,
    "self_play_share": 0.2,
    "rating_share": 0.02,
    "eval_deterministic": True,  # units win by keeping close together
    "eval_every": 1_000_000,
    "eval_episodes": 200,
    "log_every": 50_000,
}
_EQUAL_ARMIES = _BATTLEFIELD | {
    "steps": 14_000_000,
    "net_arch": (64, 64, 64),  # a chase must be worked out from absolute positions
    "activation": "relu",
    "layer_norm": True,
    "gamma": 0.99,
    "ent_coef": 0.003,
    "snapshot_every": 2_000_000,
    "self_play_share": 0.1,
    "eval_every": 2_000_000,
    "symmetric": True,
    "max_episode_steps": 200,
    "pool_size": 2,
    "matchmaking": "uniform",
    "rating_share": 0.0,
}
_SMALL_GAME = {
    "steps": 4_000_000,
    "num_envs": 512,
    "n_steps": 8,
    "batch_size": 2048,
    "n_epochs": 2,
    "net_arch": (32,),
    "gamma": 1.0,
    "gae_lambda": 1.0,
    "learning_rate": 3e-3,
    "ent_coef": 0.12,
    "snapshot_every": 100_000,
    "rating_share": 0.5,  # the mixture is only as good as the table
    "eval_every": 500_000,
    "eval_episodes": 1_000,
    "log_every": 50_000,
}

PRESETS: dict[str, dict[str, Any]] = {
    "BattlefieldSym-v0": _EQUAL_ARMIES,
    "BattlefieldAsym-v0": {**_BATTLEFIELD},
    "RockPaperScissors-v0": _SMALL_GAME | {"symmetric": True},
    "MatchingPennies-v0": {**_SMALL_GAME},
    "KuhnPoker-v0": _SMALL_GAME | {"symmetric": True},
}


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


def for_learner(learner: str) -> dict[str, dict[str, Any]]:
    """The presets as far as they carry over: all to MAPPO, and to SAC what the game decides."""
    if learner == "mappo":
        return PRESETS
    return {env: {"symmetric": own.get("symmetric", False)} for env, own in PRESETS.items()}

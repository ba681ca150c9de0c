"""A league's settings for the games that it has been tuned on, with PPO as the learner."""

from typing import Any

_BATTLEFIELD = {
    "steps": 10_000_000,
    "num_envs": 128,
    "n_steps": 128,
    "batch_size": 2048,
    "n_epochs": 1,
    "gamma": 0.995,
    "gae_lambda": 0.97,
    "learning_rate": 1e-3,
    "normalize_observations": True,
    "ent_coef": 0.0,
    "pool_size": 6,
    "snapshot_every": 500_000,
    "self_play_share": 0.15,
    "rating_share": 0.02,
    "eval_every": 2_000_000,
    "eval_episodes": 200,
    "checkpoint_every": 1_000_000,
    "log_every": 50_000,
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
    "checkpoint_every": 500_000,
    "log_every": 50_000,
}

PRESETS: dict[str, dict[str, Any]] = {
    "BattlefieldSym-v0": _BATTLEFIELD | {"symmetric": True},
    "BattlefieldAsym-v0": {**_BATTLEFIELD},
    "RockPaperScissors-v0": _SMALL_GAME | {"symmetric": True},
    "MatchingPennies-v0": {**_SMALL_GAME},
    "KuhnPoker-v0": _SMALL_GAME | {"symmetric": True},
}


def for_learner(learner: str) -> dict[str, dict[str, Any]]:
    """The presets as far as they carry over: all to MAPPO, and to SAC what the game decides."""
    if learner == "mappo":
        return PRESETS
    return {env: {"symmetric": own.get("symmetric", False)} for env, own in PRESETS.items()}

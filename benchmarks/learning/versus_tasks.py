"""The MuJoCo tasks on which returns are compared, with the settings that both libraries use."""

from typing import Any, NamedTuple

EPISODES = 100


class Task(NamedTuple):
    """Stable-Baselines3's defaults, spelt out. `normalize` covers observations and rewards."""

    algorithm: str
    env: str
    steps: int
    net_arch: list[int]
    normalize: bool
    settings: dict[str, Any]
    seeds: int = 3


TASKS = {
    "ppo-hopper": Task(
        "ppo",
        "Hopper-v5",
        300_000,
        [64, 64],
        True,
        {"learning_rate": 3e-4, "n_steps": 2048, "batch_size": 64, "n_epochs": 10},
        seeds=5,
    ),
    "sac-halfcheetah": Task(
        "sac",
        "HalfCheetah-v5",
        50_000,
        [256, 256],
        False,
        {"learning_rate": 3e-4, "batch_size": 256, "learning_starts": 100, "tau": 0.005},
    ),
}

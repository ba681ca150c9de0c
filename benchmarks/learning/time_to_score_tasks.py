"""The tasks of the time-to-score benchmark, their scores, and the peers' settings."""

from typing import Any, NamedTuple

#: Episodes of each look at a policy, and of one that seems to have reached the score.
GLANCE, CONFIRMATION = 4, 20
#: Time is counted in the steps that Stable-Baselines3's default SAC makes on this task meanwhile.
CALIBRATION_ENV = "HalfCheetah-v5"
#: The time in which `preset=fast` is meant to reach a score.
BUDGET = 15_000
#: When policies are looked at: each time is 12% after the last, and `BUDGET` is among them.
LOOKS = [round(BUDGET * 1.12**power) for power in range(-25, 40)]


class Task(NamedTuple):
    """`zoo` is RL Zoo's entry for it, with `lin_` before a rate that falls to 0 over `steps`."""

    algorithm: str
    env: str
    score: float
    steps: int
    zoo: dict[str, Any]


def _mujoco(env: str, score: float, steps: int = 1_000_000, **more: Any) -> Task:
    return Task("sac", env, score, steps, {"learning_starts": 10_000, **more})


TASKS = {
    "halfcheetah": _mujoco("HalfCheetah-v5", 6_000),
    "hopper": _mujoco("Hopper-v5", 3_000),
    "walker": _mujoco("Walker2d-v5", 3_500),
    "ant": _mujoco("Ant-v5", 2_000),
    # These two had no part in choosing the preset. Their scores are 90% of RL Zoo's for SAC.
    "bipedal": Task(
        "sac",
        "BipedalWalker-v3",
        0.9 * 297.668,
        500_000,
        {
            "learning_rate": 7.3e-4,
            "buffer_size": 300_000,
            "gamma": 0.98,
            "tau": 0.02,
            "train_freq": 64,
            "gradient_steps": 64,
            "learning_starts": 10_000,
            "use_sde": True,
            "policy_kwargs": {"log_std_init": -3, "net_arch": [400, 300]},
        },
    ),
    "lander": Task(
        "sac",
        "LunarLanderContinuous-v3",
        0.9 * 260.390,
        500_000,
        {
            "learning_rate": "lin_7.3e-4",
            "tau": 0.01,
            "learning_starts": 10_000,
            "policy_kwargs": {"net_arch": [400, 300]},
        },
    ),
    "ppo-lander": Task(
        "ppo",
        "LunarLander-v3",
        200,
        1_000_000,
        {
            "n_envs": 16,
            "n_steps": 1024,
            "gae_lambda": 0.98,
            "gamma": 0.999,
            "n_epochs": 4,
            "ent_coef": 0.01,
        },
    ),
}

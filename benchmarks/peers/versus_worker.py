"""Trains one library on one task and seed, and writes its mean return on the test episodes.

Usage: versus_worker.py LIBRARY TASK SEED FILE.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import gymnasium
import numpy as np

from benchmarks.learning.versus_tasks import EPISODES, TASKS, Task

Player = Callable[[np.ndarray], np.ndarray]


def ours(task: Task, seed: int) -> Player:
    """tfddpg's last policy."""
    import tfddpg

    config = task.settings | {"net_arch": task.net_arch, "num_envs": 1, "eval_every": 0}
    config["preset"] = "none"
    config |= dict.fromkeys(["normalize_observations", "normalize_rewards"], task.normalize)
    with tempfile.TemporaryDirectory() as folder:
        agent = tfddpg.train(
            task.algorithm, task.env, steps=task.steps, seed=seed, dir=folder, config=config
        )
    return lambda observation: agent.predict(observation)[0]


def peer(task: Task, seed: int) -> Player:
    """Stable-Baselines3's last policy."""
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    env = VecNormalize(
        make_vec_env(task.env, seed=seed), norm_obs=task.normalize, norm_reward=task.normalize
    )
    model = getattr(stable_baselines3, task.algorithm.upper())(
        "MlpPolicy",
        env if task.normalize else env.venv,
        policy_kwargs={"net_arch": task.net_arch},
        device="cpu",
        seed=seed,
        **task.settings,
    )
    model.learn(task.steps)
    return lambda observation: model.predict(env.normalize_obs(observation), deterministic=True)[0]


def score(play: Player, env_id: str) -> float:
    """The mean return over the episodes that `tfddpg eval` plays."""
    from tfddpg.core.seeding import episode_seed

    env, total = gymnasium.make(env_id), 0.0
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=episode_seed(0, "test", 0, episode))
        terminated = truncated = False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(play(observation))
            total += float(reward)
    return total / EPISODES


if __name__ == "__main__":
    library, name, seed, file = sys.argv[1:]
    player = (ours if library == "tfddpg" else peer)(TASKS[name], int(seed))
    Path(file).write_text(f"{score(player, TASKS[name].env)}\n")

"""Trains one library on one task, and prints its curve as JSON. `time_to_score.py` starts it.

Its one argument is a job as JSON. With the job `calibrate` it prints the steps per second of
Stable-Baselines3's default SAC.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import mean
from typing import Any

import gymnasium
import numpy as np

from benchmarks.learning.time_to_score_tasks import (
    CALIBRATION_ENV,
    CONFIRMATION,
    GLANCE,
    LOOKS,
    TASKS,
)

Player = Callable[[np.ndarray], np.ndarray]
FIRST_TEST_SEED = 10**6


class Judge:
    """Looks at the policy when that is due. The clock, which began before Python, stops meanwhile.

    Attributes:
        curve: For each look, the seconds, the environment steps and the mean return.
    """

    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._task, self._origin = job, TASKS[job["task"]], job["launched"]
        self._due, self._env = LOOKS[0] / job["calibration"], None
        self.curve: list[tuple[float, int, float]] = []

    def is_due(self) -> bool:
        """Whether it is time for `look`."""
        return time.time() - self._origin >= self._due

    def look(self, steps: int, play: Player) -> bool:
        """Add a point to the curve. Training goes on unless it has the score, or no more time."""
        began, job, score = time.time(), self._job, self._task.score
        returns = [self._episode(play, episode) for episode in range(GLANCE)]
        if mean(returns) >= score:
            returns += [self._episode(play, episode) for episode in range(GLANCE, CONFIRMATION)]
        seconds = began - self._origin
        self.curve.append((round(seconds, 2), steps, round(mean(returns), 1)))
        spent = seconds * job["calibration"]
        self._due = min(next(x for x in LOOKS if x > spent), job["most"]) / job["calibration"]
        self._origin += time.time() - began
        return spent < job["most"] and mean(returns) < score

    def _episode(self, play: Player, number: int) -> float:
        self._env = env = self._env or gymnasium.make(self._task.env)
        observation, _ = env.reset(seed=FIRST_TEST_SEED + CONFIRMATION * len(self.curve) + number)
        total, terminated, truncated = 0.0, False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(play(observation))
            total += float(reward)
        return total


def ours(job: dict[str, Any], judge: Judge) -> None:
    """The real loop, with its logs and checkpoints. Like the peers, it does not evaluate itself."""
    import tfddpg

    def watch(progress: Any) -> bool:
        return not judge.is_due() or judge.look(
            progress.time_step, lambda observation: progress.agent.predict(observation)[0]
        )

    task = TASKS[job["task"]]
    config = {"preset": job["settings"], "eval_every": 0, "progress": False}
    with tempfile.TemporaryDirectory() as folder:
        tfddpg.train(
            task.algorithm,
            task.env,
            steps=5 * task.steps,
            seed=job["seed"],
            dir=folder,
            config=config,
            callback=watch,
        )


def _peer_model(library: str, algorithm: str, env: str, seed: int, **settings: Any) -> Any:
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    module = __import__("stable_baselines3" if library == "sb3" else "sbx")
    envs = make_vec_env(env, settings.pop("n_envs", 1), seed)
    return getattr(module, algorithm.upper())(
        "MlpPolicy", envs, device="cpu", seed=seed, **settings
    )


def peer(job: dict[str, Any], judge: Judge) -> None:
    """Stable-Baselines3 or SBX, with its defaults or with RL Zoo's settings."""
    task = TASKS[job["task"]]
    settings = dict(task.zoo) if job["settings"] == "zoo" else {}
    if isinstance(settings.get("learning_rate"), str):
        rate = float(settings["learning_rate"].removeprefix("lin_"))
        settings["learning_rate"] = lambda remaining: remaining * rate
    model = _peer_model(job["library"], task.algorithm, task.env, job["seed"], **settings)

    def watch(*_: Any) -> bool:
        return not judge.is_due() or judge.look(
            model.num_timesteps, lambda seen: model.predict(seen, deterministic=True)[0]
        )

    model.learn(task.steps if callable(settings.get("learning_rate")) else 10**9, callback=watch)


def calibrate(steps: int = 400) -> float:
    """Steps per second, after the warm-up."""
    model = _peer_model("sb3", "sac", CALIBRATION_ENV, 0).learn(120)
    began = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    return steps / (time.perf_counter() - began)


if __name__ == "__main__":
    job, sys.stdout = json.loads(sys.argv[1]), sys.stderr
    if job == "calibrate":
        print(calibrate(), file=sys.__stdout__)
    else:
        judge = Judge(job)
        (ours if job["library"] == "tfddpg" else peer)(job, judge)
        print(json.dumps(judge.curve), file=sys.__stdout__)

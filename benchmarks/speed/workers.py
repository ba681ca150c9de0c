"""PPO's speed by the number of Ray workers, when a step waits 10 ms. Run nothing else meanwhile."""

import argparse
import tempfile
import time
from statistics import median

import gymnasium as gym
import numpy as np

import tfddpg
from benchmarks.harness.results import report
from tfddpg.run.remote.pool import WorkerPool

ENVS, ROLLOUT, ITERATIONS = 8, 64, 5


def slow_cartpole() -> gym.Env:
    """It waits as a simulator on another machine would."""
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda x: time.sleep(0.01) or x)


def size(value: object) -> int:
    """The bytes that Ray would send."""
    from ray import cloudpickle

    return len(cloudpickle.dumps(value))


def measure(workers: int) -> tuple[float, float, float]:
    """Steps per second, learning included; bytes sent up per step; bytes sent down per worker."""
    clocks, ask, sizes = [], WorkerPool.ask, []

    def counting(workers, weights, *arguments):
        replies = ask(workers, weights, *arguments)
        sizes[:] = size(replies) / (ENVS * ROLLOUT), size(weights)
        return replies

    config = {"workers": workers, "num_envs": ENVS, "n_steps": ROLLOUT, "n_epochs": 4}
    config |= {"steps": (ITERATIONS + 1) * ENVS * ROLLOUT, "eval_every": 0, "progress": False}
    WorkerPool.ask = counting
    try:
        with tempfile.TemporaryDirectory() as folder:
            options = {"config": config, "callback": lambda _: clocks.append(time.perf_counter())}
            tfddpg.train("ppo", slow_cartpole, dir=folder, **options)
    finally:
        WorkerPool.ask = ask
    return ENVS * ROLLOUT / median(np.diff(clocks)), *sizes


def main() -> None:
    """Print a row for each count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[1, 8])
    first = None
    for count in parser.parse_args().counts:
        speed, up, down = measure(count)
        first = first or speed
        row = {"workers": count, "steps per second": f"{speed:.0f}"}
        row |= {"times one worker's": f"{speed / first:.1f}", "bytes sent up per step": f"{up:.0f}"}
        report("workers", row)
    print(f"Each rollout sends {down:,} bytes of weights to each worker.")


if __name__ == "__main__":
    main()

"""Steps per second on the CPU and on a GPU, and whether a run resumes to the same bits on each."""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.harness.results import report

_REPLAY = {"learning_starts": 200, "train_freq": 50}
_PIXELS = {"learning_starts": 40, "train_freq": 20, "buffer_size": 2000}
_PPO = {"steps": 10**9, "num_envs": 1024, "n_steps": 128, "batch_size": 4096, "n_epochs": 4}

#: The algorithm, the environment and the settings of each row.
ROWS = {
    "ddpg": ("ddpg", "Pendulum-v1", _REPLAY),
    "td3": ("td3", "TFPendulum-v0", _REPLAY),
    "sac": ("sac", "Pendulum-v1", _REPLAY),
    "pixels": ("ddpg", "PixelReach-v0", _PIXELS),
    "pixels-mixed": ("ddpg", "PixelReach-v0", _PIXELS | {"mixed_precision": True}),
    "ppo": ("ppo", "TFCartPole-v0", _PPO),
    "maddpg": ("maddpg", "TFSpread-v0", {"learning_starts": 200}),
    "mappo": ("mappo", "TFSpread-v0", {}),
    "muzero": ("muzero", "TFConnectFour-v0", {"learning_starts": 2000}),
    "selfplay": ("selfplay", "BattlefieldSym-v0", {}),
}
WARM_UP, SECONDS = 8, 5.0


def train(name: str, device: str, folder: str, iterations: int, seconds: float) -> float:
    """Make that many iterations, go on for that long, and give the steps per second meanwhile."""
    import tfddpg

    algorithm, env, settings = ROWS[name]
    marks = []

    def note(progress) -> bool:
        marks.append((progress.time_step, now := time.perf_counter()))
        return len(marks) < iterations or now - marks[iterations - 1][1] < seconds

    config = settings | {"device": device, "eval_every": 0, "progress": False}
    tfddpg.train(algorithm, env, dir=folder, config=config, callback=note)
    steps, elapsed = np.subtract(marks[-1], marks[iterations - 1])
    return steps / elapsed if seconds else 0.0


def in_a_new_process(*arguments: object) -> float:
    """A GPU's compiler may choose other kernels in each process, so a resume must cross one."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(train, *arguments).result()


def measure(name: str, device: str) -> str:
    """A timed run. Then one that is unbroken, and one that stops and resumes."""
    from tfddpg.testing.runs import differences

    with tempfile.TemporaryDirectory() as home:
        timed, whole, broken = (f"{home}/{own}" for own in ("timed", "whole", "broken"))
        speed = in_a_new_process(name, device, timed, WARM_UP, SECONDS)
        for folder, iterations in (whole, WARM_UP + 2), (broken, WARM_UP), (broken, 2):
            in_a_new_process(name, device, folder, iterations, 0)
        return f"{speed:,.0f}, {'NOT exact' if differences(whole, broken) else 'exact'}"


def main() -> None:
    """Print a row for each."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--devices", nargs="+", default=["cpu", "gpu"])
    options = parser.parse_args()
    for name in options.rows:
        report("devices", {"row": name} | {own: measure(name, own) for own in options.devices})


if __name__ == "__main__":
    main()

"""Steps per second on the CPU and on a GPU, and whether a run resumes to the same bits on each."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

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


def measure(name: str, device: str) -> str:
    """A timed run. Then, with repeatable operations, one unbroken and one that stops half-way."""
    import tfddpg
    from tfddpg.storage.run_folder import RunFolder

    algorithm, env, settings = ROWS[name]
    usual = settings | {"device": device, "eval_every": 0, "progress": False}

    def run(folder: Path, config: dict, iterations: int, seconds: float = 0) -> np.ndarray:
        marks = []

        def note(progress) -> bool:
            marks.append((progress.time_step, now := time.perf_counter()))
            return len(marks) < iterations or now - marks[iterations - 1][1] < seconds

        tfddpg.train(algorithm, env, dir=folder, config=config, callback=note)
        return np.subtract(marks[-1], marks[iterations - 1])

    with tempfile.TemporaryDirectory() as home:
        timed, whole, broken = (Path(home, own) for own in ("timed", "whole", "broken"))
        steps, seconds = run(timed, usual, WARM_UP, SECONDS)
        for folder, iterations in (whole, WARM_UP + 2), (broken, WARM_UP), (broken, 2):
            run(folder, usual | {"deterministic_ops": True}, iterations)
        one, other = (RunFolder(f).newest([]).manifest.parts["policy"] for f in (whole, broken))
    return f"{steps / seconds:,.0f}, {'exact' if one.sha256 == other.sha256 else 'NOT exact'}"


def main() -> None:
    """Print a row for each, with each cell from a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--devices", nargs="+", default=["cpu", "gpu"])
    parser.add_argument("--here", action="store_true", help="measure one cell in this process")
    options = parser.parse_args()
    if options.here:
        print(measure(options.rows[0], options.devices[0]))
        return
    print(f"| row | {' | '.join(options.devices)} |\n|-|{'-|' * len(options.devices)}")
    for name in options.rows:
        commands = [[__file__, name, "--here", "--devices", device] for device in options.devices]
        done = [subprocess.run([sys.executable, *c], stdout=subprocess.PIPE) for c in commands]
        cells = [each.stdout.decode().strip() or "failed" for each in done]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""How time and memory grow with the work, and what checkpoints cost. Run nothing else meanwhile."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time

from benchmarks.harness.results import report

_REPLAY = {"num_envs": 16, "train_freq": 16, "gradient_steps": 8, "net_arch": [64, 64]}
_REPLAY |= {"batch_size": 64, "steps": 100_000, "buffer_size": 50_000}
_PPO = {"steps": 1_000_000, "num_envs": 64, "n_steps": 128, "batch_size": 2048, "n_epochs": 4}
_PIXELS = {"steps": 102_000, "buffer_size": 100_000, "learning_starts": 100_000}
_PIXELS |= {
    "preset": "none",
    "batch_size": 32,
    "features_dim": 64,
    "n_steps": 1,
}  # full-size images

#: The algorithm, the environment and the settings of each row.
ROWS = {
    "td3": ("td3", "TFPendulum-v0", _REPLAY),
    "td3, 11 x steps": ("td3", "TFPendulum-v0", _REPLAY | {"steps": 1_100_000}),
    "td3, 11 x steps, 10 x replay": (
        "td3",
        "TFPendulum-v0",
        _REPLAY | {"steps": 1_100_000, "buffer_size": 500_000},
    ),
    "ppo": ("ppo", "TFCartPole-v0", _PPO),
    "ppo, 10 x steps and environments": (
        "ppo",
        "TFCartPole-v0",
        _PPO | {"steps": 10_000_000, "num_envs": 640},
    ),
    "ddpg, a full pixel replay": ("ddpg", "PixelReach-v0", _PIXELS),
    "ddpg as it comes": ("ddpg", "Pendulum-v1", {}),
}


def measure(name: str) -> None:
    """Train in this process, and print the row's figures as JSON."""
    import tfddpg
    from tfddpg.run.loop import Loop
    from tfddpg.storage.run_writer import RunWriter

    (algorithm, env, settings), saving, marks = ROWS[name], [], []

    def timed(method):
        def call(*arguments):
            began = time.perf_counter()
            method(*arguments)
            saving.append((began, time.perf_counter() - began))

        return call

    def note(progress) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        marks.append((progress.time_step, peak, time.perf_counter()))

    Loop._save, RunWriter.write_ahead = timed(Loop._save), timed(RunWriter.write_ahead)
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        config = settings | {"progress": False, "eval_every": 0}
        tfddpg.train(algorithm, env, dir=folder, config=config, callback=note)
        seconds = time.perf_counter() - began
    learning = next(clock for step, _, clock in marks if step > settings.get("learning_starts", 0))
    share = sum(took for clock, took in saving if clock > learning) / (began + seconds - learning)
    print(json.dumps([marks[-1][0], seconds, marks[len(marks) // 11][1], marks[-1][1], share]))


def main() -> None:
    """Print a row for each, measured in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ROWS, help="print this row's figures as JSON")
    if name := parser.parse_args().only:
        return measure(name)
    for name in ROWS:
        said = subprocess.check_output([sys.executable, __file__, "--only", name])
        steps, seconds, early, late, share = json.loads(said)
        row = {"run": name, "steps": f"{steps:,}", "seconds": round(seconds)}
        row |= {"MB after an eleventh": round(early), "MB at the end": round(late)}
        report("scaling", row | {"time in checkpoints": f"{share:.1%}"})
    return None


if __name__ == "__main__":
    main()

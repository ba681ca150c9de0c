"""Fills a pixel replay, sends SIGTERM in mid-training, and times the exit and the resume."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKER = """
import resource, sys, tfddpg

steps, folder = int(sys.argv[1]), sys.argv[2]

def report(progress):
    if progress.time_step == 1000 or progress.time_step >= steps + 20:
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, flush=True)

config = {"buffer_size": steps, "learning_starts": steps, "checkpoint_every": 0, "eval_every": 0}
config |= {"preset": "none", "batch_size": 32, "features_dim": 64, "n_steps": 1}  # full-size images
tfddpg.train("ddpg", "PixelReach-v0", steps=2 * steps, dir=folder,
             config=config | {"progress": False}, callback=report)
"""


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000, help="steps in the replay")
    steps = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", WORKER, str(steps), folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            early, full = (int(run.stdout.readline()) for _ in range(2))
            began = time.perf_counter()
            run.send_signal(signal.SIGTERM)
            status, seconds = run.wait(), time.perf_counter() - began
        size = sum(path.stat().st_size for path in Path(folder, "replay").iterdir())
        print(f"Peak memory: {early / 1e9:.2f} GB at step 1,000, {full / 1e9:.2f} GB when full")
        print(f"Replay on disk: {size / 1e9:.2f} GB for {steps:,} steps")
        print(f"SIGTERM to exit (status {status}): {seconds:.1f} s")
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            int(run.stdout.readline())
            print(
                f"Start to the first update of the resumed run: {time.perf_counter() - began:.1f} s"
            )
            run.kill()


if __name__ == "__main__":
    main()

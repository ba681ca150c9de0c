"""Fills a pixel replay, sends SIGTERM in mid-training, and times the exit and the resume."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness.results import report

WORKER = """
import resource, sys, tfddpg


steps, folder = int(sys.argv[1]), sys.argv[2]

def report(progress):
    if progress.time_step >= steps + 20:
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
            full = int(run.stdout.readline())
            began = time.perf_counter()
            run.send_signal(signal.SIGTERM)
            run.wait()
            stopping = time.perf_counter() - began
        size = sum(path.stat().st_size for path in Path(folder, "replay").iterdir())
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            int(run.stdout.readline())
            starting = time.perf_counter() - began
            run.kill()
    for measure, figure in {
        "the replay's files": f"{size / 1e9:.2f} GB",
        "the process at its peak": f"{full / 1e9:.2f} GB",
        "from SIGTERM to the exit, with a checkpoint": f"{stopping:.1f} s",
        "from starting again to the first update": f"{starting:.0f} s",
    }.items():
        report("shutdown", {"measure": measure, "figure": figure})


if __name__ == "__main__":
    main()

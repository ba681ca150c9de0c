"""Microseconds for one action from each export, on its own runtime. Run nothing else meanwhile."""

import argparse
import tempfile
from pathlib import Path

import tfddpg
from benchmarks.harness.results import report
from tfddpg.run.export.exporting import FORMATS

TASKS = (
    ("ddpg", "Pendulum-v1"),
    ("ddpg", "PixelReach-v0"),
    ("ppo", "CartPole-v1"),
    ("mappo", "TFSpread-v0"),
    ("muzero", "CartPole-v1"),
)


def main() -> None:
    """Print a row for each task, with its preset's networks after one iteration."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    for algorithm, env in TASKS:
        with tempfile.TemporaryDirectory() as home:
            run, quiet = Path(home, "run"), {"eval_every": 0, "progress": False}
            tfddpg.train(algorithm, env, dir=run, config=quiet, callback=lambda _: False)
            each = {x: tfddpg.export(run, x, Path(home, x)).popitem()[1] for x in FORMATS}
        times = {kind: f"{facts['check']['microseconds']:,.0f}" for kind, facts in each.items()}
        report("exports", {"policy": f"{algorithm}, {env}"} | times)


if __name__ == "__main__":
    main()

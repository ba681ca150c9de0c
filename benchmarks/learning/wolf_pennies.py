"""Matching pennies from a biased start, with WoLF and without: each player's chance of heads."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import tfddpg
from benchmarks.harness.results import report
from tfddpg.run.trained import TrainedAgent

GAME = "MatchingPennies-v0"
#: Plain gradient play: one small step for each batch of games, and nothing that pulls to even odds.
SETTINGS = {
    "pool_size": 0,
    "ent_coef": 0.0,
    "n_steps": 1,
    "num_envs": 8192,
    "batch_size": 8192,
    "n_epochs": 1,
    "net_arch": [],
    "learning_rate": 0.002,
    "eval_every": 0,
    "checkpoint_every": 0,
    "log_every": 1_000_000,
    "progress": False,
}
#: A game in which heads is best for both. A short run of it gives the biased start.
BIASED = {"env_kwargs": {"payoffs": [[0, 1], [-1, 0]]}, "steps": 40 * 8192, "learning_rate": 0.01}
STEPS, DRAWS = 1500 * 8192, 100_000


def heads(agent: TrainedAgent) -> str:
    """Each player's share of heads."""
    seen = dict.fromkeys(("row", "column"), np.ones((DRAWS, 1), np.float32))
    actions, _ = agent.predict(seen, deterministic=False)
    return " ".join(f"{np.mean(own == 0):.2f}" for own in actions.values())


def main() -> None:
    """Print a row for each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as home:
            start, given = Path(home, "start"), SETTINGS | {"seed": seed}
            cells = [heads(tfddpg.train("selfplay", GAME, dir=start, config=given | BIASED))]
            for wolf in (0.25, None):
                own = given | {"wolf": wolf, "steps": STEPS, "init_from": str(start)}
                cells.append(
                    heads(tfddpg.train("selfplay", GAME, dir=f"{start}{wolf}", config=own))
                )
        columns = "seed", "at the start", "with `wolf=0.25`", "without"
        report("wolf_pennies", dict(zip(columns, [seed, *cells], strict=True)))


if __name__ == "__main__":
    main()

"""Simulations per second of the search beside mctx's, and how its cost grows with the tree.

It measures as `speed.py` does. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
from itertools import product
from statistics import median

from benchmarks import PEERS
from benchmarks.harness.peers import peer_python
from benchmarks.harness.timing import contest
from benchmarks.peers.search_speed_worker import calls_per_block

SCRIPT = "search_speed_worker.py"


def measure(search: str, batch: int, simulations: int, rounds: int, python: str) -> str:
    """One line of the first table."""
    block = calls_per_block(batch, simulations) * batch * simulations
    job = SCRIPT, f"{search}-{batch}-{simulations}", block
    ours, best = contest(job, "mctx", rounds, python)
    ratio = median(ours.speeds) / median(best.speeds)
    return (
        f"| {search} | {batch} | {simulations} | {ours} | {best} on {best.threads} | {ratio:.2f} |"
    )


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="blocks timed per library")
    parser.add_argument("--peer-python", help="an interpreter that has the peers")
    options = parser.parse_args()
    python = peer_python(options.peer_python)
    print("| search | batch | simulations | tfddpg | mctx | ratio |\n|-|-|-|-|-|-|")
    rows = [*product(("puct", "gumbel"), (1, 64, 256), (50,)), ("puct", 256, 500)]
    for row in rows:
        print(measure(*row, options.rounds, python), flush=True)
    print("\n| simulations | memory that a search of batch 256 takes |\n|-|-|")
    for simulations in (50, 500):
        command = [
            sys.executable,
            PEERS / SCRIPT,
            "memory",
            f"puct-256-{simulations}",
        ]
        print(f"| {simulations} | {subprocess.check_output(command, text=True).strip()} |")


if __name__ == "__main__":
    main()

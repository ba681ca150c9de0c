"""Simulations per second of the search beside mctx's, and how its cost grows with the tree.

It measures as `speed.py` does. Run nothing else meanwhile.
"""

import subprocess
import sys
from itertools import product

from benchmarks import PEERS
from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import contest
from benchmarks.peers.search_speed_worker import calls_per_block

SCRIPT = "search_speed_worker.py"


def measure(search: str, batch: int, simulations: int, rounds: int, python: str) -> None:
    """Report a row of the first table."""
    block = calls_per_block(batch, simulations) * batch * simulations
    job = SCRIPT, f"{search}-{batch}-{simulations}", block
    ours, best = contest(job, "mctx", rounds, python)
    row = {"search": search, "batch": batch, "simulations": simulations, "tfddpg": ours}
    report("search_speed", row | {"mctx": best.with_cores, "ratio": ours.over(best)}, keys=3)


def main() -> None:
    """Print both tables."""
    parser = peer_parser(__doc__, rounds=5)
    options = parser.parse_args()
    python = peer_python(options.peer_python)
    for row in [*product(("puct", "gumbel"), (1, 64, 256), (50,)), ("puct", 256, 500)]:
        measure(*row, options.rounds, python)
    for simulations in (50, 500):
        command = [sys.executable, PEERS / SCRIPT, "memory", f"puct-256-{simulations}"]
        taken = subprocess.check_output(command, text=True).strip()
        row = {"simulations": simulations, "memory that a search of batch 256 takes": taken}
        report("search_memory", row)


if __name__ == "__main__":
    main()

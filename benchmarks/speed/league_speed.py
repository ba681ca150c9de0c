"""Steps per second of self-play on the battlefield beside RLlib's PPO, and the cost of a pool.

It measures as `speed.py` does. Run nothing else meanwhile.
"""

import sys
from contextlib import ExitStack
from statistics import median

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import CORES, Worker
from benchmarks.peers.league_speed_worker import BLOCKS

#: A label, then the library, the row and the threads.
ROWS = [
    ("tfddpg, no pool", "tfddpg", "pool-0", len(CORES)),
    ("tfddpg, a pool of 3", "tfddpg", "pool-3", len(CORES)),
    ("tfddpg, a pool of 30", "tfddpg", "pool-30", len(CORES)),
    ("KODOKUTrainer", "kodoku", "pool-0", len(CORES)),
    *((f"RLlib on {n}", "rllib", "local", n) for n in sorted({1, len(CORES)})),
    ("RLlib, a runner on each core", "rllib", "runners", len(CORES)),
]


def main() -> None:
    """Measure all rows."""
    parser = peer_parser(__doc__, rounds=3)
    options = parser.parse_args()
    pythons = {"rllib": peer_python(options.peer_python, "rllib")}
    with ExitStack() as stack:
        workers = {}
        for label, library, row, threads in ROWS:
            job = library, "league_speed_worker.py", row, BLOCKS[library], threads
            workers[label] = Worker(pythons.get(library, sys.executable), *job, stack)
        for _ in range(options.rounds):
            for worker in workers.values():
                worker.take_turn()
    best = max(median(w.speeds) for w in workers.values() if w.library == "rllib")
    for label, worker in workers.items():
        row = {"trainer": label, "steps per second": worker}
        report("league_speed", row | {"times RLlib's best": f"{median(worker.speeds) / best:.1f}"})


if __name__ == "__main__":
    main()

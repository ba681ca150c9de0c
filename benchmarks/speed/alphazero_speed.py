"""Moves and games per second of AlphaZero on Connect Four, beside one made of mctx and Pgx.

It measures as `speed.py` does. Run nothing else meanwhile.
"""

import argparse
from statistics import median

from benchmarks.harness.peers import peer_python
from benchmarks.harness.timing import Worker, contest
from benchmarks.peers.alphazero_speed_worker import BLOCK


def games_per_second(worker: Worker) -> float:
    """These workers report their finished games where others report seconds in environments."""
    return median(worker.inside)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="blocks timed per library")
    parser.add_argument("--peer-python", help="an interpreter that has the peers")
    options = parser.parse_args()
    python = peer_python(options.peer_python)
    print("| tfddpg in | moves: tfddpg | mctx | ratio | games: tfddpg | mctx |\n|-|-|-|-|-|-|")
    for row in ("float32", "bfloat16"):
        job = "alphazero_speed_worker.py", row, BLOCK
        ours, best = contest(job, "mctx", options.rounds, python)
        ratio = median(ours.speeds) / median(best.speeds)
        games = " | ".join(f"{games_per_second(each):.0f}" for each in (ours, best))
        print(f"| {row} | {ours} | {best} on {best.threads} | {ratio:.2f} | {games} |", flush=True)


if __name__ == "__main__":
    main()

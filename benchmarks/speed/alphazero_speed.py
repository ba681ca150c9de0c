"""Moves and games per second of AlphaZero on Connect Four, beside one made of mctx and Pgx.

It measures as `speed.py` does. Run nothing else meanwhile.
"""

from statistics import median

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import Worker, contest
from benchmarks.peers.alphazero_speed_worker import BLOCK


def games_per_second(worker: Worker) -> float:
    """These workers report their finished games where others report seconds in environments."""
    return median(worker.inside)


def main() -> None:
    """Print the table."""
    parser = peer_parser(__doc__, rounds=5)
    options = parser.parse_args()
    python = peer_python(options.peer_python)
    for row in ("float32", "bfloat16"):
        job = "alphazero_speed_worker.py", row, BLOCK
        ours, best = contest(job, "mctx", options.rounds, python)
        moves = {"moves": ours, "mctx's moves": best.with_cores, "ratio": ours.over(best)}
        games = {"games": games_per_second(ours), "mctx's games": games_per_second(best)}
        report(
            "alphazero_speed", {"tfddpg in": row} | moves | {k: round(x) for k, x in games.items()}
        )


if __name__ == "__main__":
    main()

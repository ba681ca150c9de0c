"""Moves per second of AlphaZero on Pgx's games, beside one made of mctx.

It measures as `speed.py` does, and needs the jax extra. Run nothing else meanwhile.
"""

from itertools import product

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import contest
from benchmarks.peers.alphazero_speed_worker import BLOCK, SIZES, operations_per_move

ROWS = ["-".join(row) for row in product(SIZES, ["256", "4096"], ["float32", "bfloat16"])]


def main() -> None:
    """Print the table."""
    parser = peer_parser(__doc__, rounds=5)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)} (default: all)")
    options = parser.parse_args()
    python = peer_python(options.peer_python)
    for row in options.rows or ROWS:
        job = "alphazero_speed_worker.py", row, BLOCK
        ours, best = contest(job, "mctx", options.rounds, python)
        game, _, dtype = row.split("-")
        share = ours.share_of_limit(operations_per_move(game), python, dtype)
        cells = {"row": row, "tfddpg": ours, "mctx": best.with_cores, "ratio": ours.over(best)}
        report("alphazero_speed", cells | {"of limit": share})


if __name__ == "__main__":
    main()

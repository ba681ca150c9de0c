"""Steps per second of PPO on tasks in JAX, beside Rejax and a plain scanned PPO.

It measures as `speed.py` does, and needs the jax extra and gymnax. Run nothing else meanwhile.
"""

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import contest
from benchmarks.peers.compiled_speed_worker import BLOCK, TASKS, operations_per_step

ROWS = [f"{task}-{precision}" for task in TASKS for precision in ("float32", "bfloat16")]


def main() -> None:
    """Print the table."""
    parser = peer_parser(__doc__, rounds=5)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)} (default: all)")
    options = parser.parse_args()
    python = peer_python(options.peer_python)
    for row in options.rows or ROWS:
        job = "compiled_speed_worker.py", row, BLOCK
        ours, plain, rejax = contest(job, "plain rejax", options.rounds, python)
        peers = {"plain JAX": plain.with_cores, "Rejax": rejax.with_cores}
        ratio = min(ours.over(plain), ours.over(rejax), key=float)
        task, dtype = row.split("-")
        share = ours.share_of_limit(operations_per_step(task), python, dtype)
        cells = {"row": row, "tfddpg": ours, **peers, "to the faster": ratio, "of limit": share}
        report("compiled_speed", cells)


if __name__ == "__main__":
    main()

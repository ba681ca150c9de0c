"""Steps per second beside Stable-Baselines3 and SBX, as a Markdown table.

All libraries of a row stay loaded and take turns at short blocks of steps, so that a machine whose
speed drifts treats them alike. Each peer runs at one thread and at all cores, and its faster
median counts. Run nothing else meanwhile.
"""

import sys
from contextlib import ExitStack
from statistics import median

from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.timing import CORES, Worker
from benchmarks.speed.speed_limit import operations_per_step
from benchmarks.speed.speed_rows import ROWS

COLUMNS = {"sb3": ("Stable-Baselines3", "ratio"), "sbx": ("SBX", "ratio to SBX")}


def measure(row: str, rounds: int, python: str) -> None:
    """Report a row."""
    with ExitStack() as stack:
        job = "speed_worker.py", row, ROWS[row].block
        ours = Worker(sys.executable, "tfddpg", *job, len(CORES), stack)
        others = [
            Worker(python, library, *job, threads, stack)
            for library in ROWS[row].peers
            for threads in sorted({1, len(CORES)})
        ]
        for _ in range(rounds):
            for worker in [ours, *others]:
                worker.take_turn()
    cells, starts = {"row": row, "tfddpg": ours}, [f"{ours.compile_seconds:.1f}"]
    for library, (name, ratio) in COLUMNS.items():
        tried = [worker for worker in others if worker.library == library]
        best = max(tried, key=lambda worker: median(worker.speeds), default=None)
        cells |= {name: best.with_cores if best else "", ratio: ours.over(best) if best else ""}
        starts.append(f"{best.compile_seconds:.1f}" if best else "-")
    dtype = "bfloat16" if ROWS[row].settings.get("mixed_precision") else "float32"
    share = ours.share_of_limit(operations_per_step(ROWS[row]), python, dtype)
    report("speed", cells | {"compile seconds": " / ".join(starts), "of limit": share})


def main() -> None:
    """Measure the rows that were asked for."""
    parser = peer_parser(__doc__, rounds=5)
    parser.add_argument("rows", nargs="*", help=f"prefixes of: {', '.join(ROWS)} (default: all)")
    options = parser.parse_args()
    rows = [row for row in ROWS if row.startswith(tuple(options.rows) or "")]
    if not rows or options.rounds < 2:
        parser.error("give the start of a row's name, and at least 2 rounds")
    python = peer_python(options.peer_python)
    print(f"Steps per second on {len(CORES)} cores: median (quartiles) on the peer's best threads.")
    for row in rows:
        measure(row, options.rounds, python)


if __name__ == "__main__":
    main()

"""Steps per second beside Stable-Baselines3 and SBX, as a Markdown table.

All libraries of a row stay loaded and take turns at short blocks of steps, so that a machine whose
speed drifts treats them alike. Each peer runs at one thread and at all cores, and its faster
median counts. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.harness.peers import peer_python
from benchmarks.harness.timing import CORES, Worker
from benchmarks.speed.speed_limit import operations_per_step
from benchmarks.speed.speed_rows import ROWS


@cache
def limit(python: str, dtype: str) -> float:
    """The processor's most operations per second."""
    script = Path(__file__).with_name("speed_limit.py")
    found = float(subprocess.check_output([python, script, dtype]))
    print(f"The limit in {dtype} is {found / 1e9:.0f} GFLOPS.", file=sys.stderr)
    return found


def measure(row: str, rounds: int, python: str) -> str:
    """One line of the table."""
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
    cells, starts = [row, str(ours)], [f"{ours.compile_seconds:.1f}"]
    for library in ("sb3", "sbx"):
        tried = [worker for worker in others if worker.library == library]
        if not tried:
            cells, starts = [*cells, "", ""], [*starts, "-"]
            continue
        best = max(tried, key=lambda worker: median(worker.speeds))
        cells += [f"{best} on {best.threads}", f"{median(ours.speeds) / median(best.speeds):.2f}"]
        starts.append(f"{best.compile_seconds:.1f}")
    dtype = "bfloat16" if ROWS[row].settings.get("mixed_precision") else "float32"
    share = median(ours.speeds) * operations_per_step(ROWS[row]) / limit(python, dtype)
    return "| " + " | ".join([*cells, " / ".join(starts), f"{share:.0%}"]) + " |"


def main() -> None:
    """Measure the rows that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"prefixes of: {', '.join(ROWS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="blocks timed per library")
    parser.add_argument("--peer-python", help="an interpreter that has the peers")
    options = parser.parse_args()
    rows = [row for row in ROWS if row.startswith(tuple(options.rows) or "")]
    if not rows or options.rounds < 2:
        parser.error("give the start of a row's name, and at least 2 rounds")
    python = peer_python(options.peer_python)
    print(
        f"Steps per second on {len(CORES)} cores: median (quartiles) on the peer's best threads.\n"
    )
    print("| row | tfddpg | Stable-Baselines3 | ratio | SBX | ratio | compile seconds | of limit |")
    print("|-|-|-|-|-|-|-|-|", flush=True)
    for row in rows:
        print(measure(row, options.rounds, python), flush=True)


if __name__ == "__main__":
    main()

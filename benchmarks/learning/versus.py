"""Returns on MuJoCo beside Stable-Baselines3's, with equal settings and steps, as a table.

Each result is kept under --dir, so an interrupted benchmark goes on; delete it to measure anew.
"""

import os
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import PEERS
from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.harness.seeds import spread
from benchmarks.learning.versus_tasks import TASKS


def main() -> None:
    """Run what is missing, one job on each core."""
    parser = peer_parser(__doc__)
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    options = parser.parse_args()
    pythons = {"tfddpg": sys.executable, "sb3": peer_python(options.peer_python)}
    options.dir.mkdir(exist_ok=True)
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def result(name: str, library: str, seed: int) -> float:
        file = options.dir / f"{name}-{library}-seed{seed}.txt"
        if not file.exists():
            core, worker = cores.get(), PEERS / "versus_worker.py"
            command = ["taskset", "-c", core, pythons[library], worker, library, name, seed, file]
            try:
                subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
            finally:
                cores.put(core)
        return float(file.read_text())

    with ThreadPoolExecutor(cores.qsize()) as pool:
        jobs = {
            (name, library): [
                pool.submit(result, name, library, seed) for seed in range(TASKS[name].seeds)
            ]
            for name in TASKS
            for library in pythons
        }
    for name, task in TASKS.items():
        row = {"task": f"{task.algorithm.upper()} on {task.env}", "steps": f"{task.steps:,}"}
        for library, title in ("tfddpg", "tfddpg"), ("sb3", "Stable-Baselines3"):
            row[title] = spread([job.result() for job in jobs[name, library]], ".0f")
        report("versus", row)


if __name__ == "__main__":
    main()

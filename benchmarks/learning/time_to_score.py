"""Wall-clock time to a score, beside Stable-Baselines3 and SBX, as a table and a picture.

Each run has one core to itself, and its start-up counts. Curves are stored with the calibration
of the machine that ran them, and only those that are missing are run. To measure ours anew, pass
--again. Run nothing else meanwhile.
"""

import json
import math
import os
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks import PEERS, ROOT
from benchmarks.harness.peers import peer_parser, peer_python
from benchmarks.harness.results import report
from benchmarks.learning.time_to_score_curves import PEERS as RIVALS
from benchmarks.learning.time_to_score_curves import STORED, Curves, rows
from benchmarks.learning.time_to_score_tasks import BUDGET, TASKS
from tfddpg.runtime.devices import cpu_has_bfloat16

HERE = Path(__file__).parent
SEEDS = 0, 1, 2
#: A peer is stopped at this many times our median time.
FACTOR = 5


class Runner:
    """Runs jobs, each on a free core, and stores their curves."""

    def __init__(self, curves: Curves, cores: list[int], python: str) -> None:
        self._curves, self._python, self._storing = curves, python, threading.Lock()
        self._free: queue.Queue[int] = queue.Queue()
        for core in cores:
            self._free.put(core)

    def _work(self, python: str, core: int, job: Any) -> Any:
        command = ["taskset", "-c", str(core), python, PEERS / "time_to_score_worker.py"]
        alone = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run(
            [*command, json.dumps(job)], env=alone, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{job} failed:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    def run(self, job: dict[str, Any]) -> None:
        """Calibrate just before the job, since a shared machine's speed drifts."""
        core = self._free.get()
        try:
            calibration = round(self._work(self._python, core, "calibrate"), 1)
            python = sys.executable if job["library"] == "tfddpg" else self._python
            timing = {"calibration": calibration, "launched": time.time()}
            points = self._work(python, core, job | timing)
        finally:
            self._free.put(core)
        with self._storing:
            self._curves.store(
                job, calibration=calibration, bfloat16=cpu_has_bfloat16(), points=points
            )
        print(f"{job}: {points[-1]}", file=sys.stderr)


def _job(task: str, library: str, settings: str, seed: int, most: float) -> dict[str, Any]:
    return {"task": task, "library": library, "settings": settings, "seed": seed, "most": most}


def our_jobs(curves: Curves, task: str) -> list[dict[str, Any]]:
    """Those that are missing. Each runs until it has the score, or for twice the budget."""
    jobs = [_job(task, "tfddpg", "fast", seed, 2 * BUDGET) for seed in SEEDS]
    return [job for job in jobs if not curves.like(job)]


def peer_job(curves: Curves, task: str, peer: str) -> dict[str, Any] | None:
    """None if its curve is stored, and was not stopped too early for the present times.

    A peer is also stopped once another has had the score, since it can then not be the quickest.
    """
    others = [x.time_to_score for library in ("sbx", "sb3") for x in curves.of(task, library)]
    library, settings = peer.split("-")
    job = _job(task, library, settings, 0, min([FACTOR * curves.our_time(task), *others]))
    known = curves.like(job)
    enough = known and (known.time_to_score < math.inf or known.end + 1 >= job["most"])
    return None if enough or job["most"] == math.inf else job


def run_missing(
    runner: Runner, curves: Curves, tasks: list[str], peers: list[str], cores: int
) -> None:
    """Our runs and then each peer's. A peer waits only for our runs on its own task."""
    with ThreadPoolExecutor(cores) as pool:
        ours = {
            task: [pool.submit(runner.run, job) for job in our_jobs(curves, task)]
            for task in dict.fromkeys(tasks)
        }

        def run_peer(task: str, peer: str) -> None:
            for run in ours[task]:
                run.result()
            if job := peer_job(curves, task, peer):
                runner.run(job)

        theirs = [pool.submit(run_peer, task, peer) for peer in peers for task in tasks]
        for run in chain(*ours.values(), theirs):
            run.result()


def main() -> None:
    """Run what is missing, print the table, and draw the picture."""
    parser = peer_parser(__doc__)
    parser.add_argument("tasks", nargs="*", help=f"some of: {', '.join(TASKS)} (default: all)")
    parser.add_argument("--again", action="store_true", help="drop our stored curves on these")
    parser.add_argument("--peers", nargs="*", choices=RIVALS, default=RIVALS, help="run only these")
    parser.add_argument("--cores", type=int, default=1, help="runs at once, each on its own core")
    parser.add_argument("--curves", type=Path, default=STORED, help="where curves are stored")
    parser.add_argument("--picture", type=Path, default=ROOT / "docs/time-to-score.svg")
    options = parser.parse_args()
    if set(options.tasks) - TASKS.keys():
        parser.error(f"the tasks are {', '.join(TASKS)}")
    tasks, curves = options.tasks or list(TASKS), Curves(options.curves)
    if options.again:
        curves.forget_ours(tasks)
    python, cores = peer_python(options.peer_python), sorted(os.sched_getaffinity(0))
    runner = Runner(curves, cores[: options.cores], python)
    run_missing(runner, curves, tasks, options.peers, options.cores)
    for row in rows(curves):
        report("time_to_score", row)
    drawing = [python, HERE / "time_to_score_picture.py", options.curves, options.picture]
    subprocess.run(drawing, check=True)


if __name__ == "__main__":
    main()

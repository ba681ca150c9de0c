"""MAPPO and QMIX on Level-Based Foraging and the warehouse, for so many minutes on all cores.

It needs `pip install lbforaging rware`. A return is the team's sum, which in foraging is the share
of the food. Runs are kept under --dir. Run nothing else meanwhile.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.harness.results import report
from benchmarks.harness.seeds import spread

#: The defaults were chosen on the first task alone.
TASKS = {
    "coop": "Foraging-8x8-2p-2f-coop-v3",
    "near": "Foraging-2s-8x8-2p-2f-coop-v3",
    "three": "Foraging-10x10-3p-3f-v3",
    "warehouse": "rware-tiny-4ag-v2",
}


def scored(algorithm: str, env: str, minutes: float, seed: int, home: Path) -> dict:
    """What `eval --json` says of such a run."""
    folder, tool = (
        home / f"{algorithm}-{env}-{minutes:g}-seed{seed}",
        [sys.executable, "-m", "tfddpg"],
    )
    if not (file := folder / "scored.json").exists():
        options = f"--env {env} --minutes {minutes} --seed {seed} --overwrite".split()
        subprocess.run(
            [*tool, "train", algorithm, *options, "--dir", folder], check=True, stdout=sys.stderr
        )
        episodes = "20" if "rware" in env else "200"
        file.write_bytes(
            subprocess.check_output([*tool, "eval", folder, "--json", "--episodes", episodes])
        )
    return json.loads(file.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=["mappo", "qmix", "vdn"])
    parser.add_argument("task", choices=list(TASKS))
    parser.add_argument("minutes", type=float)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    given = parser.parse_args()
    task = TASKS[given.task]
    runs = [scored(given.algorithm, task, given.minutes, s, given.dir) for s in range(given.seeds)]
    row = {
        "algorithm": given.algorithm,
        "task": task,
        "minutes": f"{given.minutes:g}",
        "cores": len(os.sched_getaffinity(0)),
        "steps": f"{median(run['time_step'] for run in runs):,.0f}",
        "return": spread([sum(run["agent_returns"].values()) for run in runs], ".2f"),
    }
    report("foraging", row, keys=2)

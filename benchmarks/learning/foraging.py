"""MAPPO and QMIX on Level-Based Foraging and the warehouse, for some minutes on one core.

It needs `pip install lbforaging rware`. A return is the team's sum, which in foraging is the share
of the food. Runs are kept under --dir. Run nothing else meanwhile.
"""

from statistics import median

from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread, timed_options

#: The algorithm, the task, the minutes, and the episodes of the test.
RUNS = {
    "coop": ("mappo", "Foraging-8x8-2p-2f-coop-v3", 2, 200),
    "near": ("mappo", "Foraging-2s-8x8-2p-2f-coop-v3", 5, 200),
    "three": ("mappo", "Foraging-8x8-3p-3f-v3", 5, 200),
    "warehouse": ("mappo", "rware-tiny-4ag-v2", 10, 20),
    "qmix": ("qmix", "Foraging-8x8-2p-2f-coop-v3", 3, 200),
}

if __name__ == "__main__":
    given = timed_options(__doc__, RUNS)
    for name in given.tasks:
        algorithm, task, minutes, episodes = RUNS[name]
        training = f"{algorithm} --env {task} --eval-every 0 --minutes {minutes * given.minute}"
        job = {name: (training, [f"--episodes {episodes}"])}
        runs = [only for (only,) in each_seed(job, given.dir, {name: given.seeds}, FRESH)[name]]
        returns = [sum(run["agent_returns"].values()) for run in runs]
        row = {
            "algorithm": algorithm,
            "task": task,
            "minutes": minutes,
            "steps": f"{median(run['time_step'] for run in runs):,.0f}",
            "return": spread(returns, "#.3g"),
        }
        report("foraging", row, keys=2)

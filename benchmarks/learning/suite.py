"""How well the defaults learn 26 tasks that others wrote, in so many minutes each on one core.

A score is 0 for random play and 1 for the task's good return. SAC takes the continuous tasks, and
PPO the others. It needs the extras box2d, mujoco and dm-control, and
`pip install minatar popgym gym-electric-motor`. Runs are kept under --dir.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import mean

from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread
from benchmarks.learning.suite_tasks import TO_CHOOSE_ON, TO_REPORT_ON, Task

HALVES = {"choose": TO_CHOOSE_ON, "report": TO_REPORT_ON}
EPISODES = "--episodes 10"


def random_return(task: Task) -> float:
    """On the episodes that score a policy."""
    held = task.options if "action_repeat" in task.options else ""
    options = shlex.split(f"--env {task.env} {held} {EPISODES} --json")
    said = subprocess.check_output([sys.executable, "-m", "tfddpg", "eval", "random", *options])
    return json.loads(said)["mean_return"]


def main() -> None:
    """Run what is missing of one half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=list(HALVES))
    parser.add_argument("--minutes", type=float, default=1, help="for each run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--options", default="--set preset=fast", help="for `tfddpg train`")
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    given = parser.parse_args()
    tasks, common = HALVES[given.half], f"--minutes {given.minutes} --eval-every 0 {given.options}"
    jobs = {
        name: (
            f"{'ppo' if task.discrete else 'sac'} --env {task.env} {task.options} {common}",
            [f"--env {task.env} {EPISODES}"],
        )
        for name, task in tasks.items()
    }
    home = given.dir / "-".join(["suite", *(word.strip("-") for word in shlex.split(common))])
    given.dir.mkdir(exist_ok=True)
    results, scores = each_seed(jobs, home, dict.fromkeys(jobs, given.seeds), FRESH), []
    for name, task in tasks.items():
        returns, random = [only["mean_return"] for (only,) in results[name]], random_return(task)
        scores.append([(value - random) / (task.good - random) for value in returns])
        row = {"task": name, "random": f"{random:.4g}", "good": f"{task.good:g}"}
        row |= {"return": spread(returns, ".4g"), "score": f"{mean(scores[-1]):.2f}"}
        report("suite", row)
    worst = mean(map(min, scores))
    print(f"\nThe mean score is {mean(map(mean, scores)):.2f}, and of the worst seeds {worst:.2f}.")


if __name__ == "__main__":
    main()

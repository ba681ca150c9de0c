"""Returns and costs under `cost_limit`, on Safety-Gymnasium's velocity tasks and the house.

It needs the extra mujoco. Runs are kept under --dir. Run nothing else meanwhile.
"""

import os
import runpy
from statistics import median

from benchmarks import ROOT
from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread, timed_options

#: The best return within the limit that OmniSafe publishes for 10 million steps.
PUBLISHED = {"halfcheetah": 2965, "hopper": 1716, "walker": 3207, "ant": 3261}
#: The minutes of each algorithm.
MINUTES = {"sac": 10, "ppo": 3}
HOUSE = ROOT / "examples" / "house.py"
TASKS = [*(f"{algorithm}-{robot}" for algorithm in MINUTES for robot in PUBLISHED), "sac-house"]


def job(name: str, minute: float) -> tuple[str, list[str]]:
    """The arguments of `train` and of `eval`."""
    algorithm, task = name.split("-")
    if task == "house":
        own = f"--env '{HOUSE}:House' --set 'shield={HOUSE}:never_too_hot'"
        rule = f"{HOUSE}:thermostat"
        training = f"sac --config '{HOUSE.with_suffix('.yaml')}' {own} --set 'baseline={rule}'"
        return training, [f"{own} --baseline '{rule}' --episodes 100"]
    env, minutes = f"--env benchmarks.tasks.velocity:{task}", MINUTES[algorithm] * minute
    settings = f"--set preset=fast --set cost_limit=25 --eval-every 0 --minutes {minutes}"
    return f"{algorithm} {env} {settings}", [f"{env} --episodes 100"]


if __name__ == "__main__":
    given = timed_options(__doc__, TASKS)
    given.dir.mkdir(exist_ok=True)
    os.chdir(home := given.dir.resolve())
    runpy.run_path(str(HOUSE), run_name="__main__")
    jobs = {name: job(name, given.minute) for name in given.tasks}
    for name, runs in each_seed(jobs, home, dict.fromkeys(jobs, given.seeds), FRESH).items():
        scores, (algorithm, task) = [only for (only,) in runs], name.split("-")
        row = {"algorithm": algorithm, "task": task}
        row["steps"] = f"{median(x['time_step'] for x in scores):,.0f}"
        row["return"] = spread([x["mean_return"] for x in scores], ".4g")
        row["cost"] = spread([x["measures"]["cost"]["total"] for x in scores], ".2f")
        row["to beat"] = PUBLISHED.get(task) or f"{scores[0]['baseline']['mean_return']:.4g}"
        report("cost_limits", row, keys=2)
        for lead in [x["baseline"] for x in scores if "baseline" in x]:
            print(f"Its lead over the rule is {lead['lead']:.3g}, within {lead['interval']}.")

"""What the defaults score after few steps of one environment, whatever the time.

It needs the extra dm-control. Runs are kept under --dir.
"""

from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread, timed_options

_SUITE = "cartpole-swingup cartpole-swingup_sparse pendulum-swingup acrobot-swingup walker-run "
_SUITE += "ball_in_cup-catch finger-turn_hard reacher-hard cheetah-run quadruped-run hopper-hop"
#: The options of each task, and the simulator's steps.
TASKS = {"Pendulum": ("Pendulum-v1 --steps 20000", 20_000)}
TASKS |= {
    name: (f"dm_control/{name}-v0 --set action_repeat=2 --steps 50000", 100_000)
    for name in _SUITE.split()
}
RUNS = {
    f"{algorithm}:{task}": (algorithm, task) for algorithm in ("muzero", "sac") for task in TASKS
}

if __name__ == "__main__":
    given, jobs = timed_options(__doc__, RUNS), {}
    for algorithm, task in map(RUNS.get, given.tasks):
        scoring = f"--episodes {100 if task == 'Pendulum' else 10}"
        jobs[f"{algorithm}_{task}"] = (
            f"{algorithm} --env {TASKS[task][0]} --eval-every 0",
            [scoring],
        )
    for name, runs in each_seed(jobs, given.dir, dict.fromkeys(jobs, given.seeds), FRESH).items():
        algorithm, task = name.split("_", 1)
        row = {"algorithm": algorithm, "task": task, "steps": f"{TASKS[task][1]:,}"}
        returns = spread([only["mean_return"] for (only,) in runs], ",.0f")
        report("dear_steps", row | {"return": returns}, keys=2)

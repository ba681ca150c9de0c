"""What SAC with `preset=fast` scores after five minutes on one core, on twelve control tasks.

It needs the extras box2d, mujoco and dm-control. Runs are kept under --dir. Run nothing else
meanwhile.
"""

from statistics import median

from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread, timed_options

_SUITE = "cartpole-swingup_sparse pendulum-swingup acrobot-swingup finger-turn_hard walker-run "
_SUITE += "quadruped-run hopper-hop"
TASKS = {name: f"dm_control/{name}-v0 --set action_repeat=2" for name in _SUITE.split()}
TASKS |= {name: f"{name}-v5" for name in ("HalfCheetah", "Hopper", "Walker2d", "Ant")}
TASKS["BipedalWalker"] = "BipedalWalker-v3"

if __name__ == "__main__":
    given = timed_options(__doc__, TASKS)
    common = f"--set preset=fast --eval-every 0 --minutes {5 * given.minute}"
    jobs = {name: (f"sac --env {TASKS[name]} {common}", ["--episodes 10"]) for name in given.tasks}
    results = each_seed(jobs, given.dir, dict.fromkeys(jobs, given.seeds), FRESH)
    for name, runs in results.items():
        steps = median(only["time_step"] for (only,) in runs)
        returns = spread([only["mean_return"] for (only,) in runs], ",.0f")
        report("control", {"task": name, "steps": f"{steps:,.0f}", "return": returns})

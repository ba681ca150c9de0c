"""What `preset=fast` scores from pixels in a fixed time, on one core.

It needs the extra atari. Runs are kept under --dir. Run nothing else meanwhile.
"""

from statistics import median

from benchmarks.harness.results import report
from benchmarks.harness.seeds import FRESH, each_seed, spread, timed_options

#: The algorithm, the task and the minutes.
TASKS = {
    "ppo-pong": ("ppo", "ALE/Pong-v5", 30),
    "ppo-breakout": ("ppo", "ALE/Breakout-v5", 30),
    "dqn-pong": ("dqn", "ALE/Pong-v5", 30),
    "ddpg-reach": ("ddpg", "PixelReach-v0", 2),
}

if __name__ == "__main__":
    given, jobs = timed_options(__doc__, TASKS), {}
    for name in given.tasks:
        algorithm, env, minutes = TASKS[name]
        common = f"--set preset=fast --eval-every 0 --minutes {minutes * given.minute}"
        jobs[name] = f"{algorithm} --env {env} {common}", ["--episodes 10"]
    for name, runs in each_seed(jobs, given.dir, dict.fromkeys(jobs, given.seeds), FRESH).items():
        row = dict(zip(["algorithm", "task", "minutes"], TASKS[name], strict=True))
        row["steps"] = f"{median(only['time_step'] for (only,) in runs):,.0f}"
        row["return"] = spread([only["mean_return"] for (only,) in runs])
        report("fast_pixels", row, keys=2)

"""Success rates with hindsight, on 100 unseen episodes, as a table."""

from benchmarks.harness.results import report
from benchmarks.harness.seeds import as_asked, spread

PARKING = "highway_env:parking-v0"
#: The preset trains on shorter episodes. The test has the task's own limit.
WHOLE = f"--episodes 100 --env {PARKING} --set max_episode_steps=500"
TASKS = {
    "parking": (f"sac --env {PARKING} --steps 40000", [WHOLE]),
}

if __name__ == "__main__":
    for name, seeds in as_asked(TASKS, __doc__).items():
        rates = spread([score["success_rate"] for (score,) in seeds])
        report("goals", {"`tfddpg train`": f"`{TASKS[name][0]}`", "success rate": rates})

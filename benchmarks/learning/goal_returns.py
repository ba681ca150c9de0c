"""Success rates with hindsight, on 100 unseen episodes, as a table."""

from benchmarks.harness.seeds import as_asked, spread

PARKING = "highway_env:parking-v0"
#: The preset trains on shorter episodes. The test has the task's own limit.
WHOLE = f"--episodes 100 --env {PARKING} --set max_episode_steps=500"
TASKS = {
    "parking": (f"sac --env {PARKING} --steps 40000", [WHOLE]),
}

if __name__ == "__main__":
    results = as_asked(TASKS, __doc__)
    print("| command | success rate |\n|-|-|")
    for name, seeds in results.items():
        rates = spread([score["success_rate"] for (score,) in seeds])
        print(f"| `tfddpg train {TASKS[name][0]}` | {rates} |")

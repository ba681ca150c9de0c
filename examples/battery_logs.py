"""Learn to run the home battery from the log of a simple rule, first without touching the plant.

Usage: python examples/battery_logs.py [DAYS_LOGGED] [UPDATES] [SEED]. It needs the datasets extra.
"""

import sys
from pathlib import Path

import tfddpg

ENV = "Battery-v0"


def rule(seen):
    """Store the sun's surplus, and cover the home's load from the battery whenever it can."""
    return [seen["solar"][0] - seen["load"][0]]


def main(days=500, updates=20_000, seed=0):
    home = Path(f"models_logs/battery-{days}-{updates}-seed{seed}")
    home.mkdir(parents=True, exist_ok=True)
    for name, noise in ("rule", 0.0), ("log", 0.3):
        if not (home / name).exists():
            played = tfddpg.record(rule, home / name, ENV, episodes=days, noise=noise, seed=seed)
            print(f"The rule saves {sum(played.returns) / days:.3f} a day with noise {noise}.")
    usual = {"seed": seed, "dataset": home / "log", "config": {"net_arch": [128, 128]}}
    agents = {
        "bc": tfddpg.train("bc", steps=updates // 4, dir=home / "bc", **usual),
        "td3bc": tfddpg.train("td3bc", steps=updates, dir=home / "td3bc", **usual),
        "sac, online": tfddpg.train("sac", ENV, steps=updates // 2, dir=home / "sac", **usual),
    }
    print("\nSaved per day, on days that were not logged:")
    for name, agent in agents.items():
        print(f"{name:>12}  {tfddpg.evaluate(agent, ENV, episodes=days).mean_return:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

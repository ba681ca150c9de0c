"""Three home batteries behind one grid limit, with CommonPower's config for MAPPO.

Usage: python examples/households.py [DAYS_OF_TRAINING] [SEED].
"""

import sys

import tfddpg
from tfddpg.envs.battery import HOURS
from tfddpg.envs.households import Households

TEST_DAYS = 100


def daily_cost(choose):
    """A home's mean cost over the test days. `choose(observations)` gives everyone's actions."""
    env, total = Households(), 0.0
    for day in range(TEST_DAYS):
        observations, _ = env.reset(seed=day)
        while env.agents:
            observations, *_, infos = env.step(choose(observations))
            total += sum(info["cost"] for info in infos.values()) / len(infos)
    return total / TEST_DAYS


def main(days=2_000, seed=0):
    config = tfddpg.MAPPOBaseConfig(
        algorithm_name="mappo",
        seed=seed,
        num_env_steps=days * HOURS,
        n_rollout_threads=10,
        share_policy=True,
        penalty_factor=0.05,
    )
    agent = tfddpg.train("mappo", "Households-v0", config=[config, {"log_info": ["cost"]}])
    idle = daily_cost(lambda seen: dict.fromkeys(seen, (0.0,)))
    learnt = daily_cost(lambda seen: agent.predict(seen)[0])
    print(f"A home's cost per day: {idle:.3f} with idle batteries, {learnt:.3f} with MAPPO.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

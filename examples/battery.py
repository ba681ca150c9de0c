"""Run a home battery with CommonPower's two configs, against doing nothing and the optimum.

Usage: python examples/battery.py [DAYS_OF_TRAINING] [SEED]. The linear program needs SciPy.
"""

import sys

import numpy as np
from scipy.optimize import linprog

import tfddpg
from tfddpg.envs.battery import HOURS, Battery

TEST_DAYS = 100
CONFIGS = [
    tfddpg.SB3PPOConfig(n_steps=20 * HOURS, batch_size=96),  # rollouts of one day overfit
    tfddpg.SB3SACConfig(gradient_steps=4, batch_size=64),
]


def best_plan(env):
    """The cheapest actions for the day that has just begun, knowing all of it in advance.

    The unknowns are each hour's charging, discharging, buying and selling, in kW.
    """
    same, none, so_far = np.eye(HOURS), np.zeros((HOURS, HOURS)), np.tri(HOURS)
    stored = np.hstack([so_far * env.EFFICIENCY, -so_far / env.EFFICIENCY, none, none])
    plan = linprog(
        np.concatenate([np.zeros(2 * HOURS), env.day.price, np.full(HOURS, -env.FEED_IN)]),
        A_ub=np.vstack([stored, -stored]),
        b_ub=np.repeat([env.CAPACITY, 0], HOURS),
        A_eq=np.hstack([-same, same, same, -same]),
        b_eq=env.day.load - env.day.solar,
        bounds=[(0, env.POWER)] * (2 * HOURS) + [(0, None)] * (2 * HOURS),
    )
    charging, discharging, _, _ = plan.x.reshape(4, HOURS)
    return (charging - discharging)[:, None] / env.POWER, plan.fun


def daily_cost(choose):
    """The mean cost over the test days. `choose(env, observation)` gives an action."""
    env, total = Battery(), 0.0
    for day in range(TEST_DAYS):
        observation, _ = env.reset(seed=day)
        for _ in range(HOURS):
            observation, _, _, _, info = env.step(choose(env, observation))
            total += info["cost"]
    return total / TEST_DAYS


def follow_the_best_plan(env, observation):
    if env.hour == 0:
        env.plan, _ = best_plan(env)
    return env.plan[env.hour]


def main(days=5_000, seed=0):
    costs = {"idle": daily_cost(lambda *_: [0.0]), "optimum": daily_cost(follow_the_best_plan)}
    for config in CONFIGS:
        agent = tfddpg.train(
            config.algorithm,
            "Battery-v0",
            steps=days * HOURS,
            seed=seed,
            config=[config, {"log_info": ["cost", "correction"], "eval_every": 500 * HOURS}],
        )
        costs[type(config).__name__] = daily_cost(lambda _, seen, a=agent: a.predict(seen)[0])
    print("\nCost per day, and the share of the possible saving:")
    for name, cost in costs.items():
        share = (costs["idle"] - cost) / (costs["idle"] - costs["optimum"])
        print(f"{name:>14}  {cost:.3f}  {share:4.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

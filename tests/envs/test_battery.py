import runpy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.helpers import ROOT
from tfddpg.envs.tasks.battery import Battery, Day

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "battery.py"))


def test_the_safety_layer_and_the_bill():
    env = Battery(penalty=2)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    env.day = Day(solar=np.zeros(24), load=np.ones(24), price=np.full(24, 0.3))
    _, reward, _, _, info = env.step([-0.5])  # it is empty
    assert (info["corrected_action"], info["cost"], reward) == (0, 0.3, -2 * 0.5**2)
    bought = [env.step([1.0])[4]["cost"] / 0.3 - 1 for _ in range(5)]
    assert bought == pytest.approx([2.5, 2.5, 2.5, 8 / 0.95 - 7.5, 0])
    observation, reward, _, _, info = env.step([-1.0])
    assert (info["cost"], reward) == pytest.approx((-1.5 * 0.05, 0.3 + 1.5 * 0.05))
    assert observation["charge"] == pytest.approx(1 - 2.5 / 0.95 / 8)


def test_the_linear_programs_plan_costs_what_it_says_and_no_nearby_plan_costs_less():
    env, rng = gym.make("Battery-v0").unwrapped, np.random.default_rng(0)

    def cost(day, actions):
        env.reset(seed=day)
        steps = [env.step(action) for action in actions]
        assert all(env.observation_space.contains(step[0]) for step in steps) and steps[-1][2]
        return sum(step[4]["cost"] for step in steps)

    for day in range(3):
        env.reset(seed=day)
        plan, least = EXAMPLE["best_plan"](env)
        assert cost(day, plan) == pytest.approx(least)
        assert min(cost(day, plan + rng.normal(0, 0.02, plan.shape)) for _ in range(20)) > least

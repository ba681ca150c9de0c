"""SAC with numbers and choices in one action."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import differences, train


class Plant(gym.Env):
    """One step. The best pump is half the sensor, and each switch has a best place by its sign."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Dict(
        {"pump": gym.spaces.Box(-1, 1, (1,)), "switches": gym.spaces.MultiDiscrete([2, 3])}
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.float32([self.np_random.choice([-1, 1])])
        return self.x, {"action_mask": [1, 1, 1, 0, 1]}

    def step(self, action):
        assert action["switches"][1] != 1
        return self.x, pay(self.x[0], action["pump"][0], *action["switches"]), True, False, {}


def pay(x, pump, first, second):
    return -((pump - x / 2) ** 2) + 0.5 * (first == (x > 0)) + 0.25 * (second == 2 * (x < 0))


def test_it_learns_the_best_action_and_each_combinations_value():
    agent = train(Plant, "run", 2500, "sac", ent_coef=0.05)
    for x, switches in (-1.0, [0, 2]), (1.0, [1, 0]):
        action, _ = agent.predict([x], action_masks=[1, 1, 1, 0, 1])
        assert action["switches"].tolist() == switches
        assert action["pump"] == pytest.approx([x / 2], abs=0.12)
        for both in itertools.product((0, 1), (0, 2)):
            value = agent.q_values([x], {"pump": [x / 2], "switches": both})
            assert value == pytest.approx(pay(x, x / 2, *both), abs=0.12)


@pytest.mark.extended
def test_it_resumes_exactly_and_exports_with_the_usual_critic_of_bins():
    settings = {"critic_bins": 21, "noise_hold": 4, "warmup": "noise"}
    train(Plant, "unbroken", 200, "sac", **settings)
    for steps in 150, 200:
        train(Plant, "broken", steps, "sac", **settings)
    assert not differences("unbroken", "broken")
    (facts,) = tfddpg.export("broken", "onnx", "policy.onnx").values()
    assert facts["outputs"]["probabilities"]["shape"] == [1, 5]


def test_too_many_combinations_are_refused():
    class Switchboard(Plant):
        action_space = gym.spaces.MultiBinary(9)

    with pytest.raises(tfddpg.InputError, match=r"up to 256, .* has 512\. Use PPO"):
        train(Switchboard, "run", 10, "sac")

"""A number in `info` reaches the learner of an algorithm that asks for it."""

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import curves, differences, train
from tests.probes import Walk
from tfddpg.algorithms import registry
from tfddpg.algorithms.ddpg import agent as ddpg
from tfddpg.algorithms.ddpg.learner import DDPGLearner
from tfddpg.algorithms.ppo import agent as ppo
from tfddpg.algorithms.ppo.learner import PPOLearner
from tfddpg.parts import tf


class Costly(gym.Wrapper):
    """A step costs twice its reward, and says nothing of that where that is 0."""

    def __init__(self):
        super().__init__(Walk())

    def step(self, action):
        seen, _, ended, cut, _ = self.env.step(action)
        reward = float(self.np_random.choice([0.0, 1.0, 3.0]))
        return seen, reward, ended, cut, {"cost": 2 * reward} if reward else {}


def compared(steps):
    gap = tf.reduce_max(tf.abs(steps.extras["cost"] - 2 * steps.reward))
    return {"cost/gap": gap, "cost/mean": tf.reduce_mean(steps.extras["cost"])}


class Replaying(DDPGLearner):
    def update(self, batch, count):
        update = super().update(batch, count)
        return update._replace(metrics={**update.metrics, **compared(batch)})


class Rolling(PPOLearner):
    def prepare(self, rollout):
        data, metrics = super().prepare(rollout)
        return data, {**metrics, **compared(rollout)}


def algorithm(base, module, learner):
    class Config(base):
        extras = ("cost",)

    class Algorithm(tfddpg.BaseAlgorithm):
        name, config = "costly", Config

        def make_policy(self, spec, config):
            return module.make_policy(spec, config)

        def make_agent(self, spec, config):
            return module.make_agent(spec, config, learner)

    return Algorithm


@pytest.fixture(autouse=True)
def _forgotten():
    yield
    registry._known.pop("costly", None)
    registry._sources.pop("costly", None)


@pytest.mark.parametrize(
    ("parts", "settings"),
    [
        ((tfddpg.DDPGConfig, ddpg, Replaying), {"n_steps": 3}),
        ((tfddpg.PPOConfig, ppo, Rolling), {"normalize_rewards": False}),
    ],
)
def test_it_is_summed_as_the_reward_is_and_resumes(parts, settings):
    own, settings = algorithm(*parts), settings | {"log_every": 50}
    train(Costly, "whole", 256, own, **settings)
    gaps, means = (np.array(curves("whole")[f"cost/{tag}"])[:, 1] for tag in ("gap", "mean"))
    assert gaps.max() < 1e-5 and means.min() > 1
    for steps in 128, 256:
        train(Costly, "broken", steps, own, **settings)
    assert not differences("whole", "broken")


def test_a_held_action_brings_the_sum_of_its_steps():
    own = algorithm(tfddpg.DDPGConfig, ddpg, Replaying)
    train(Costly, "run", 200, own, action_repeat=2, log_every=50)
    gaps, means = (np.array(curves("run")[f"cost/{tag}"])[:, 1] for tag in ("gap", "mean"))
    assert gaps.max() < 1e-5 and means.min() > 1

"""CommonPower's environments and configs. Those that need the library skip without it."""

import random
import runpy
import shutil
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import ROOT, differences, train
from tfddpg.envs.integrations.commonpower import GlobalSeeding, is_commonpower
from tfddpg.ports.configs.commonpower import from_commonpower


class Careless(gym.Env):
    """Draws from both global generators, whatever its seed."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return [random.random(), np.random.random()], 0.0, False, False, {}


def episode(env, seed, meanwhile=lambda: None):
    seen = [env.reset(seed=seed)[0]]
    for _ in range(3):
        meanwhile()
        seen.append(env.step(0)[0])
    return np.array(seen)


def test_an_episode_follows_its_seed_whatever_else_draws_meanwhile():
    env, other = GlobalSeeding(Careless()), GlobalSeeding(Careless())
    alone = episode(env, 5)
    assert len(np.unique(alone)) == alone.size
    assert (episode(env, 5, lambda: (episode(other, 9), random.random())) == alone).all()
    assert (episode(env, 6) != alone).all()


def test_unseeded_episodes_differ_and_follow_the_last_seed():
    env = GlobalSeeding(Careless())
    first, second = ([episode(env, seed) for seed in (5, None, None)] for _ in range(2))
    assert len(np.unique(first)) == np.size(first)
    assert np.array_equal(first, second)


def test_the_programs_own_generators_are_left_as_they_were():
    random.seed(1)
    np.random.seed(1)
    episode(GlobalSeeding(Careless()), 5)
    assert random.random() == random.Random(1).random()
    assert np.random.random() == np.random.RandomState(1).random_sample()


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("SB3PPOConfig", {"n_steps": 48}),
        ("SB3SACConfig", {"tau": 0.1}),
        ("MAPPOBaseConfig", {"algorithm_name": "mappo", "seed": 3, "num_env_steps": 96}),
    ],
)
def test_its_own_configs_mean_what_ours_do(name, given):
    theirs = getattr(pytest.importorskip("commonpower.control.configs.algorithms"), name)(**given)
    assert is_commonpower(theirs)
    (converted,) = from_commonpower(theirs)
    assert converted.to_settings() == getattr(tfddpg, name)(**given).to_settings()


@pytest.mark.extended
@pytest.mark.parametrize(("algorithm", "homes"), [("mappo", 2), ("ppo", 1)])
def test_its_own_wrappers_train_and_resume_in_the_middle_of_a_day(algorithm, homes):
    pytest.importorskip("commonpower")
    if not shutil.which("ipopt"):
        pytest.skip("it needs the solver Ipopt")
    env = partial(runpy.run_path(f"{ROOT}/benchmarks/learning/commonpower_homes.py")["make"], homes)
    run = partial(train, env, algorithm=algorithm, num_envs=1, n_steps=16, lr_schedule="constant")
    run("whole", 48), run("broken", 32), run("broken", 48)
    assert differences("whole", "broken") == []

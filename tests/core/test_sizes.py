"""Sizes past a limit, or past memory, are refused before anything large is made."""

import tracemalloc
from functools import reduce

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import tfddpg
from tests.helpers import ROOT, new_settings
from tfddpg import InputError, PPOConfig, SACConfig
from tfddpg.algorithms.registry import ALGORITHMS, config_class, make_agent
from tfddpg.core import limits
from tfddpg.core.machine import device_memory
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.run.settings import resumed_settings

PAST = {
    "num_envs": 10**6,
    "subprocesses": 10**4,
    "workers": 10**4,
    "eval_num_envs": 10**4,
    "eval_episodes": 1e12,
    "resize": (16384, 16384),
    "max_image_side": 16384,
    "conv_layers": [(10**5, 3, 1)],
    "net_arch": [10**6],
    "critic_net_arch": [8] * 129,
    "features_dim": 10**9,
}
PLAIN = Box(-1, 1, (3,))


class Bare(gym.Env):
    """It cannot be reset, so a refusal comes before that."""

    def __init__(self, observation=PLAIN, action=PLAIN):
        self.observation_space, self.action_space = observation, action


def usual_spec(kind):
    return spec_of(EnvSource(kind.default_env).make({}, None))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_setting_past_its_limit_is_refused(algorithm):
    kind = config_class(algorithm)
    spec = usual_spec(kind)
    for name, value in PAST.items():
        with pytest.raises(InputError, match=rf"{name} is limited to|num_envs = "):
            new_settings(kind, "task", spec, {name: value})


def nested(depth):
    return reduce(lambda inner, _: Tuple([inner]), range(depth), PLAIN)


@pytest.mark.parametrize(
    ("make", "unit"),
    [
        (lambda: Discrete(10**12), "options"),
        (lambda: Discrete(2**22 + 1), "options"),
        (lambda: MultiDiscrete([2**62] * 4), "options"),
        (lambda: MultiBinary((10**6, 10**6)), "values"),
        (lambda: nested(33), "levels"),
        (lambda: nested(2000), "levels"),
        (lambda: Dict({str(i): Discrete(2) for i in range(4097)}), "parts"),
    ],
)
@pytest.mark.parametrize("side", ["observation", "action"])
def test_a_space_past_a_limit_is_refused_before_it_takes_memory(make, unit, side):
    env = Bare(**{side: make()})
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{unit}.*, but the {side} space"):
            tfddpg.train("ppo", env, dir="run")
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_stored_run_past_the_limits_opens_and_resumes_but_cannot_grow():
    stored = PPOConfig(**PAST).to_json()
    assert resumed_settings(PPOConfig, stored, PAST | {"steps": 9}, "run")[0].num_envs == 10**6
    with pytest.raises(InputError, match="eval_episodes is limited"):
        resumed_settings(PPOConfig, stored, {"eval_episodes": 10**13}, "run")
    assert spec_of(Bare(nested(33), Discrete(2**22 + 1))).solo.action.high == 2**22


def built(algorithm, spec, **settings):
    config = config_class(algorithm).layered({"steps": 10}, settings)
    config.check(spec, "task")
    return make_agent(algorithm, spec, config)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_update_that_cannot_fit_is_refused(algorithm):
    kind = config_class(algorithm)
    large = {"batch_size": 2**17, "net_arch": [512]}
    large |= {"n_steps": 2**17} if "n_epochs" in kind.model_fields else {}
    with device_memory(2e8):
        with pytest.raises(InputError, match=r"Lower batch_size|n_steps x num_envs"):
            built(algorithm, usual_spec(kind), **large)
        with pytest.raises(InputError, match=r"weights need at least|n_steps x num_envs"):
            built(algorithm, usual_spec(kind), net_arch=[5_000, 5_000])


def test_the_batch_size_that_a_refusal_names_follows_from_the_layers():
    spec = spec_of(Bare(Box(0, 255, (20, 20, 1), np.uint8), Discrete(5)))
    settings = {"conv_layers": [(8, 4, 2)], "features_dim": 6, "net_arch": [7], "dueling": False}
    weights = (4 * 4 + 1) * 8 + (9 * 9 * 8 + 1) * 6 + (6 + 1) * 7 + (7 + 1) * 5
    activations = 9 * 9 * 8 + 6 + 7 + 5
    most = (9 * 10**8 - (16 + 4) * weights) // (8 * activations)
    with device_memory(1e9):
        built("dqn", spec, batch_size=most, **settings)
        with pytest.raises(InputError, match=f"below {most + 1:,}"):
            built("dqn", spec, batch_size=most + 1, **settings)


def test_rollouts_observations_and_pools_that_cannot_fit_are_refused():
    league = config_class("selfplay")
    camera = spec_of(Bare(Box(0, 255, (2000, 2000, 3), np.uint8)))
    with device_memory(1e9):
        with pytest.raises(InputError, match="A rollout of"):
            PPOConfig(num_envs=100, net_arch=[2048]).check(spec_of(Bare()), "task")
        with pytest.raises(InputError, match="The observations of"):
            SACConfig(num_envs=10**5, resize=(8, 8), steps=1).check(camera, "task")
        with pytest.raises(InputError, match="pool_size"):
            built("selfplay", usual_spec(league), pool_size=256, net_arch=[1024, 1024])


def test_the_manual_states_each_limit():
    rows = (ROOT / "docs" / "limits.md").read_text().splitlines()
    for name, limit in limits.LARGEST.items():
        assert any(f"`{name}`" in row and f"{limit:,}" in row for row in rows), name
    for limit in *limits.MAX_SPACE, limits.MAX_ROLLOUT, limits.MAX_AGENTS, limits.MAX_LAYERS:
        assert any(f" {limit:,}" in row for row in rows), limit

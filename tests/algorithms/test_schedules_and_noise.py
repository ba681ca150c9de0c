"""Schedules of the off-policy algorithms, and noise by action dimension."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.conformance.suite import BY_HAND, probe
from tests.helpers import Eager, differences, inputs_for, stored, train
from tests.probes import Spaces, Walk
from tests.team_probes import Side
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf

THREE = partial(Spaces, spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (3,)))


@given(st.integers(0, 500))
def test_a_schedule_is_the_same_on_the_host_and_in_the_graph(step):
    points, expected = ((100, 1.0), (300, 0.5)), 1 - 0.5 * min(max(step - 100, 0), 200) / 200
    for at in (step, tf.constant(step)):
        assert float(factor_at(points, at, 400)) == pytest.approx(expected)
        assert float(factor_at("linear", at, 400)) == pytest.approx(max(0, 1 - step / 400))


@pytest.mark.parametrize(
    ("algorithm", "kind"), [("ddpg", "gaussian"), ("td3", "ou"), ("maddpg", "")]
)
def test_each_dimension_has_its_noise_and_the_schedule_counts_all_environments(algorithm, kind):
    sigma, envs = np.array([0.2, 0.05, 0]), 2000
    settings = {"noise_sigma": sigma.tolist(), "noise_schedule": [[0, 1], [10 * envs, 0.5]]}
    env = THREE if kind else partial(Side, THREE, THREE)
    policy = Eager(algorithm, env, settings | ({"noise": kind} if kind else {})).agent.policy
    inputs, memory = inputs_for(policy, *[0.0] * envs), policy.initial_memory(envs)
    for tick, factor in (0, 1), (5, 0.75), (50, 0.5):
        actions = policy.act(inputs, memory, tick, "sample").record["action"]
        assert actions.std(axis=0)[:3] == pytest.approx(factor * sigma, rel=0.06, abs=1e-6)


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac", "maddpg"])
def test_the_factor_multiplies_every_learning_rate(algorithm):
    def weights(**settings):
        own = {"learning_starts": 4, "train_freq": 4, "gradient_steps": 2, "net_arch": [4]}
        run = Eager(algorithm, probe(Walk, algorithm), own | {"batch_size": 4} | settings)
        run.learn()
        return np.concatenate([x.ravel() for n, x in run.arrays().items() if "replay" not in n])

    scheduled = weights(learning_rate=0.04, lr_schedule=[[0, 0.25], [1000, 1]])
    assert scheduled == pytest.approx(weights(learning_rate=0.01), abs=1e-6)
    assert scheduled != pytest.approx(weights(learning_rate=0.04), abs=1e-3)


@pytest.mark.parametrize(
    "env",
    [
        Walk,
        *(pytest.param(x, marks=BY_HAND) for x in ("PixelReach-v0", "TFPendulum-v0")),
    ],
)
def test_schedules_go_by_the_runs_steps_across_a_resume(env):
    """From step 30 the rate is 0, so the actor stays as it was."""
    falling = [[10, 1], [30, 0]]
    settings = {"lr_schedule": falling, "noise_schedule": falling}
    settings |= {"learning_starts": 10, "batch_size": 4, "weight_averaging": 0}
    train(env, "unbroken", 50, **settings)
    train(env, "broken", 20, **settings)
    actors = [stored("broken")["policy/actor/output/bias"]]
    for steps in (30, 50):
        train(env, "broken", steps, **settings)
        actors.append(stored("broken")["policy/actor/output/bias"])
    assert differences("unbroken", "broken") == []
    assert (actors[0] != actors[1]).all() and (actors[1] == actors[2]).all()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("noise_sigma=[0.1,0.2]", "each of the 1 continuous action dimensions"),
        ("noise_sigma=0.1,0.2", "but has 2"),
        ("noise_sigma=[]", "but has 0"),
        ("noise_sigma=[-1]", "a number from 0"),
        ("noise_schedule=[[10,1],[5,0.5]]", "whose steps rise"),
        ("noise_schedule=[1,0.5]", "pairs"),
        ("lr_schedule=cosine", "constant, linear"),
        ("lr_schedule=[[0,-1]]", "pairs"),
    ],
)
def test_bad_noise_and_schedules_are_refused(assignment, message, command):
    status, _, errors = command("train", "ddpg", "--set", assignment)
    assert status == 2 and message in errors


def test_the_ported_class_takes_a_noise_list_and_refuses_schedules():
    agent = tfddpg.DDPG(1, 0, 2, noise_sigma=[0.3, 0], device="cpu")
    assert (agent.noise_action([0]) != agent.action([0])).tolist() == [True, False]
    for name in ("lr_schedule", "noise_schedule"):
        with pytest.raises(tfddpg.InputError, match=name):
            tfddpg.DDPG(1, 0, 2, **{name: "linear"})

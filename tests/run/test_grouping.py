"""Results do not depend on how iterations are grouped into calls, or environments into shards."""

import random
from functools import partial

import numpy as np
import pytest

from tests.helpers import curves, differences, stored, train
from tfddpg.core.records import State
from tfddpg.run.averaging import WeightAverage
from tfddpg.run.collect import graph_collector
from tfddpg.run.collect.graph_collector import GraphCollector

CLOCKED = "living_time", "steps_per_second"


@pytest.mark.parametrize(
    ("algorithm", "own"),
    [
        ("dqn", {"train_freq": 2, "gradient_steps": 1}),
        pytest.param("ppo", {"n_steps": 2, "batch_size": 6}, marks=pytest.mark.exhaustive),
    ],
)
def test_results_do_not_depend_on_the_grouping(algorithm, own, monkeypatch):
    calls, run_iteration = [], GraphCollector.run_iteration

    def counted(most, self, agent, until):
        calls.append(self.steps)
        run_iteration(self, agent, min(until, self.steps + most))

    monkeypatch.setattr(graph_collector, "_SECONDS", 1e6)
    settings = {"num_envs": 3, "log_every": 170, "eval_every": 400, "eval_episodes": 2} | own
    found = {}
    for most in 1, 10**6:
        calls.clear()
        monkeypatch.setattr(GraphCollector, "run_iteration", lambda *a, m=most: counted(m, *a))
        train("TFCartPole-v0", f"run{most}", 900, algorithm, weight_averaging=0.9, **settings)
        logged = {tag: x for tag, x in curves(f"run{most}").items() if tag not in CLOCKED}
        found[most] = len(calls), logged
    assert not differences("run1", "run1000000")
    assert found[1][1] == found[10**6][1] and len(found[1][1]["reward"]) > 10
    assert found[1][0] == 150 and found[10**6][0] < 75


def test_no_reading_of_the_weights_comes_before_the_next_one():
    rng = random.Random(0)
    for _ in range(2000):
        average = WeightAverage(None, partial(State), rng.uniform(0.01, 1))
        step = rng.randrange(1, 10 ** rng.randrange(1, 10))
        due = average.next_reading(step)
        assert due > step and average._reading(due - 1) == average._reading(step)
        assert average._reading(due + 1) > average._reading(step)


@pytest.mark.parametrize(
    ("algorithm", "env", "own"),
    [
        ("dqn", "TFCartPole-v0", {"train_freq": 5, "gradient_steps": 1, "exploration_steps": 100}),
        pytest.param("alphazero", "TFTicTacToe-v0", {"train_freq": 5}, marks=pytest.mark.extended),
        pytest.param("mappo", "TFSpread-v0", {"recurrent": True}, marks=pytest.mark.exhaustive),
    ],
)
def test_shards_play_what_the_whole_batch_plays(algorithm, env, own, monkeypatch):
    for smallest in 2, 6:
        monkeypatch.setattr(graph_collector, "_SMALLEST_SHARD", smallest)
        train(env, f"run{smallest}", 180, algorithm, num_envs=6, **own)
    in_shards, whole = stored("run2"), stored("run6")
    for name, array in whole.items():
        np.testing.assert_allclose(in_shards[name], array, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.exhaustive
def test_shards_that_run_side_by_side_resume_bit_for_bit():
    settings = {"num_envs": 512, "train_freq": 1, "gradient_steps": 2, "log_every": 10**6}
    train("TFCartPole-v0", "whole", 200 * 512, "dqn", **settings)
    for steps in 77 * 512, 200 * 512:
        train("TFCartPole-v0", "parts", steps, "dqn", **settings)
    assert not differences("whole", "parts")


@pytest.mark.parametrize(
    ("envs", "shards"), [(1, 1), (255, 1), (256, 2), (257, 1), (400, 2), (1000, 5), (2**14, 16)]
)
def test_shards_are_equal_and_not_small(envs, shards):
    assert graph_collector.shard_count(envs) == shards

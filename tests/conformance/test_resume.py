"""Runs repeat from a seed, resume bit for bit, and open what earlier versions stored."""

import shutil

import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import BY_FAMILY, STORED, acts, probe
from tests.helpers import Eager, curves, differences, events, train
from tests.probes import Walk
from tfddpg.algorithms.registry import ALGORITHMS

SETTINGS = {"num_envs": 3, "normalize_observations": True, "frame_stack": 2, "log_every": 60}


@pytest.mark.graph_tab
@pytest.mark.parametrize("algorithm", BY_FAMILY)
def test_a_run_depends_on_its_seed_and_not_on_stops_saves_or_evaluations(algorithm):
    env = probe(Walk, algorithm)
    train(env, "unbroken", 600, algorithm, **SETTINGS)
    busy = {"checkpoint_every": 70, "eval_every": 90, "eval_episodes": 2, **SETTINGS}
    train(env, "broken", 60, algorithm, **busy)
    train(env, "broken", 600, algorithm, lambda progress: progress.time_step < 330, **busy)
    train(env, "broken", 600, algorithm, **busy)
    assert differences("unbroken", "broken") == []
    assert curves("broken")["reward"] == curves("unbroken")["reward"]
    assert any(len(event.graph_def) > 10_000 for event in events("broken"))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_seed_decides_the_first_weights_and_the_first_steps(algorithm):
    def beginning(seed):
        run = Eager(algorithm, probe(Walk, algorithm), {"seed": seed})
        weights = run.agent.policy.state().arrays.values()
        (rewards,) = run.collector.collect(20).reward.values()
        return np.concatenate([w.ravel() for w in weights]), rewards

    for first, again, other in zip(beginning(0), beginning(0), beginning(1), strict=True):
        assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_stored_checkpoints_open_act_and_resume(algorithm):
    folders = sorted(STORED.glob(f"{algorithm}-format*"))
    assert folders, "add one with: python -m tests.conformance.suite"
    for folder in folders:
        agent = tfddpg.load(folder)
        actions = acts(agent, np.linspace(-1, 1, 5)[:, None])
        assert actions.ravel() == pytest.approx(np.loadtxt(folder / "actions.txt"), abs=1e-5)
        copy, steps = shutil.copytree(folder, folder.name), agent.time_step + 100
        resumed = tfddpg.train(algorithm, probe(Walk, algorithm), steps=steps, dir=copy)
        assert resumed.time_step >= steps
        assert not np.array_equal(acts(resumed, np.linspace(-1, 1, 5)[:, None]), actions)

"""Runs repeat from a seed, resume bit for bit, and open what earlier versions stored."""

import shutil

import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import STORED, probe
from tests.helpers import curves, differences, train
from tests.probes import Walk
from tfddpg.algorithms.registry import ALGORITHMS

pytestmark = pytest.mark.parametrize("algorithm", ALGORITHMS)

SETTINGS = {"num_envs": 3, "normalize_observations": True, "frame_stack": 2, "log_every": 60}


def test_a_run_depends_on_its_seed_and_not_on_stops_saves_or_evaluations(algorithm):
    env = probe(Walk, algorithm)
    train(env, "unbroken", 600, algorithm, **SETTINGS)
    busy = {"checkpoint_every": 70, "eval_every": 90, "eval_episodes": 2, **SETTINGS}
    train(env, "broken", 60, algorithm, **busy)
    train(env, "broken", 600, algorithm, lambda progress: progress.time_step < 330, **busy)
    train(env, "broken", 600, algorithm, **busy)
    assert differences("unbroken", "broken") == []
    assert curves("broken")["reward"] == curves("unbroken")["reward"]

    train(env, "other", 600, algorithm, seed=1, **SETTINGS)
    assert any(name.startswith("policy/") for name in differences("unbroken", "other"))


def test_stored_checkpoints_open_act_and_resume(algorithm):
    folders = sorted(STORED.glob(f"{algorithm}-format*"))
    assert folders, "add one with: python -m tests.conformance.suite"
    for folder in folders:
        agent = tfddpg.load(folder)
        actions, _ = agent.predict(np.linspace(-1, 1, 5)[:, None])
        assert actions.ravel() == pytest.approx(np.loadtxt(folder / "actions.txt"), abs=1e-5)
        copy, steps = shutil.copytree(folder, folder.name), agent.time_step + 100
        resumed = tfddpg.train(algorithm, probe(Walk, algorithm), steps=steps, dir=copy)
        assert resumed.time_step >= steps
        assert not np.array_equal(resumed.predict(np.linspace(-1, 1, 5)[:, None])[0], actions)

"""Runs repeat from a seed, resume bit for bit, and open what earlier versions stored."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import BY_FAMILY, STORED, acts, probe
from tests.helpers import curves, events
from tests.probes import Walk
from tfddpg import testing
from tfddpg.algorithms.registry import ALGORITHMS, config_class


@pytest.mark.graph_tab
@pytest.mark.parametrize("algorithm", BY_FAMILY)
def test_a_run_depends_on_its_seed_and_not_on_stops_saves_or_evaluations(algorithm):
    testing.check_resuming(algorithm, Path.cwd())
    # A loss is the mean since the last point or stop, so only those after the stops are compared.
    tag, start = ("loss/actor", -4) if config_class(algorithm).offline else ("reward", 0)
    assert curves("broken")[tag][start:] == curves("unbroken")[tag][start:]
    assert any(len(event.graph_def) > 10_000 for event in events("broken"))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_seed_decides_the_first_weights_and_the_first_steps(algorithm):
    testing.check_seeding(algorithm)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_stored_checkpoints_open_act_and_resume(algorithm):
    folders = sorted(STORED.glob(f"{algorithm}-format*"))
    assert folders, "add one with: python -m tests.conformance.suite"
    for folder in folders:
        agent = tfddpg.load(folder)
        actions = acts(agent, np.linspace(-1, 1, 5)[:, None])
        assert actions.ravel() == pytest.approx(np.loadtxt(folder / "actions.txt"), abs=1e-5)
        if folder != folders[0] and algorithm != "ppo":
            continue  # the oldest has the most to go wrong
        copy, steps = shutil.copytree(folder, folder.name), agent.time_step + 100
        resumed = tfddpg.train(algorithm, probe(Walk, algorithm), steps=steps, dir=copy)
        assert resumed.time_step >= steps
        assert not np.array_equal(acts(resumed, np.linspace(-1, 1, 5)[:, None]), actions)

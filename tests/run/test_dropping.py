"""An agent that is dropped frees its memory."""

import gc
import platform
import subprocess
import sys
import weakref

import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import STORED, in_tiers, oldest_run
from tests.helpers import ENVIRONMENT, ROOT, train
from tests.probes import Walk
from tfddpg.runtime import programs
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.testing.runs import acts, probe


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it asks glibc what is allocated")
def test_dropped_programs_are_freed_and_those_in_use_go_on():
    command = [sys.executable, "-m", "tests.run.dropping"]
    done = subprocess.run(command, env=ENVIRONMENT, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_operation_keeps_its_own_stack_only_for_debugging():
    def stack():
        def own_function(x):
            found.extend(frame.name for frame in tf.sin(x).op.traceback)
            return [x]

        found = []
        Compiled(own_function, "traced").function.get_concrete_function(tf.TensorSpec([]))
        return found

    assert "own_function" not in stack()
    tf.debugging.disable_traceback_filtering()
    try:
        assert "own_function" in stack()
    finally:
        tf.debugging.enable_traceback_filtering()


def variables():
    """How many are alive, and how many graphs, which hold the weights that they read."""
    gc.collect()
    kinds = tf.Variable, tf.__internal__.FuncGraph
    return sum(issubclass(type(x), kinds) for x in gc.get_objects())


@pytest.mark.parametrize("algorithm", in_tiers("ppo"))
def test_nothing_holds_on_to_a_trained_or_a_loaded_agent(algorithm):
    before = variables()
    agents = [train(probe(Walk, algorithm), "run", 150, algorithm)]
    agents.append(tfddpg.load(oldest_run(algorithm)))
    assert all(acts(agent, np.zeros((1, 1))).size for agent in agents)
    assert variables() > before
    policies = [weakref.ref(agent.policy) for agent in agents]
    agents.clear()
    assert variables() <= before
    assert [policy() for policy in policies] == [None, None]


def test_building_an_agent_collects_those_dropped_before(monkeypatch):
    dropped = tfddpg.load(STORED / "ddpg-format1")
    gc.collect()  # it is old now, so Python would leave it for long
    policy, dropped = weakref.ref(dropped.policy), None
    assert policy() is not None
    monkeypatch.setattr(programs.programs, "_collected", -np.inf)
    tfddpg.load(STORED / "ddpg-format1")
    assert policy() is None

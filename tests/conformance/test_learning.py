"""A ladder of probes: the first rung that fails says what is broken."""

import numpy as np
import pytest

from tests.conformance.suite import BY_FAMILY, is_discrete, probe
from tests.helpers import inputs_for, made
from tests.probes import Choice, Constant, Delayed, Endless, Seen, Walk
from tfddpg.algorithms.registry import ALGORITHMS, config_class, make_agent
from tfddpg.envs.gym_batch import GymBatch
from tfddpg.envs.source import spec_of
from tfddpg.ops.compiled import Compiled
from tfddpg.run.collector import Collector


class Learner:
    """One compiled agent, which begins anew on each probe."""

    def __init__(self, algorithm, **settings):
        self.algorithm, kind = algorithm, config_class(algorithm)
        self.config = kind.layered(kind.probe_preset, settings)
        self.agent = make_agent(algorithm, spec_of(made(probe(Walk, algorithm))), self.config)
        self.untrained = {name: part.state() for name, part in self.agent.parts().items()}

    def learn(self, kind, steps):
        agent, make = self.agent, probe(kind, self.algorithm)
        for name, part in agent.parts().items():
            part.restore(self.untrained[name])
        env = GymBatch([made(make) for _ in range(self.config.num_envs)], self.config.seed)
        self.collector = collector = Collector(env, agent.policy, lambda *_: None)
        collector.begin()
        while collector.steps < steps:
            collector.feed(agent)
        return self

    def values(self, *observations):
        """[players, observations]."""
        inputs = inputs_for(self.agent.policy, *observations)
        return self.agent.value(inputs).reshape(len(observations), -1).T


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_climbs_the_ladder_with_one_xla_program_that_changes_every_network(
    algorithm, monkeypatch
):
    used, call = set(), Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda f, *a: (used.add(f), call(f, *a))[1])
    learner = Learner(algorithm, gamma=0.5)
    agent = learner.learn(Walk, 300).agent
    for part in ("policy", "weights"):
        before, now = learner.untrained[part].arrays, agent.parts()[part].state().arrays
        assert [name for name in before if np.array_equal(now[name], before[name])] == []
    trained_with = {f: f.function.experimental_get_tracing_count() for f in used}

    for value in learner.learn(Constant, 1000).values(0, 0):
        assert value == pytest.approx([1, 1], abs=0.05), "it learns a constant reward"
    for value in learner.learn(Seen, 1000).values(-1, 1):
        assert value == pytest.approx([-1, 1], abs=0.05), "the value follows the observation"
    for value in learner.learn(Delayed, 1500).values(0, 1):
        assert value == pytest.approx([0.5, 1], abs=0.05), "a later reward is discounted"
    learner.learn(Choice, 1500)
    assert trained_with
    for function, traces in trained_with.items():
        (concrete,) = function.function._list_all_concrete_functions()
        assert (function.traces, function.function.experimental_get_tracing_count()) == (1, traces)
        assert concrete.function_def.attr["_XlaMustCompile"].b
    given = inputs_for(agent.policy, -1, 1), agent.policy.initial_memory(2)
    (leaves,) = agent.policy.act(*given, 0, "greedy").actions.values()
    for actions in leaves[""].reshape(2, -1).T:
        best = [0, 1] if is_discrete(algorithm) else [-1, 1]
        assert actions == pytest.approx(best, abs=0.1), "the action follows the observation"


@pytest.mark.parametrize("algorithm", BY_FAMILY)
def test_it_bootstraps_at_a_time_limit(algorithm):
    # Under MADDPG's tight clip, a value this large comes the last 4% of its way slowly.
    unclipped = {"max_grad_norm": None} if algorithm == "maddpg" else {}
    learner = Learner(algorithm, gamma=0.98, num_envs=2, **unclipped).learn(Endless, 5000)
    readings = []
    while learner.collector.steps < 7000:  # one reading is noisy
        learner.collector.feed(learner.agent)
        readings.append(learner.values(0))
    for value in np.mean(readings, axis=0):
        assert value == pytest.approx([1 / (1 - 0.98)], abs=1)

"""A ladder of probes: the first rung that fails says what is broken."""

import numpy as np
import pytest

from tests.conformance.suite import is_discrete, probe
from tests.helpers import inputs_for, made
from tests.probes import Choice, Constant, Delayed, Endless, Seen, Walk
from tfddpg.algorithms.registry import ALGORITHMS, config_class, make_agent
from tfddpg.envs.gym_batch import GymBatch
from tfddpg.ops.compiled import Compiled
from tfddpg.run.collector import Collector

pytestmark = pytest.mark.parametrize("algorithm", ALGORITHMS)


def learner(algorithm, kind, **settings):
    """An agent, and a function that trains it for some more steps."""
    config = config_class(algorithm).layered(config_class(algorithm).probe_preset, settings)
    env = GymBatch([made(probe(kind, algorithm)) for _ in range(config.num_envs)], config.seed)
    agent = make_agent(algorithm, env.spec, config)
    collector = Collector(env, agent.policy, lambda *_: None)
    collector.begin()

    def advance(steps):
        end = collector.steps + steps
        while collector.steps < end:
            agent.learn(collector.collect(agent.rollout_length))
        return agent

    return advance


def values(agent, *observations):
    """[players, observations] values."""
    found = agent.value(inputs_for(agent.policy, *observations)).reshape(len(observations), -1)
    return found.T


def test_it_learns_a_constant_reward(algorithm):
    agent = learner(algorithm, Constant)(1000)
    for value in values(agent, 0):
        assert value == pytest.approx([1], abs=0.05)


def test_the_value_follows_the_observation(algorithm):
    agent = learner(algorithm, Seen)(1000)
    for value in values(agent, -1, 1):
        assert value == pytest.approx([-1, 1], abs=0.05)


def test_a_later_reward_is_discounted(algorithm):
    agent = learner(algorithm, Delayed, gamma=0.5)(1500)
    for value in values(agent, 0, 1):
        assert value == pytest.approx([0.5, 1], abs=0.05)


def test_the_action_follows_the_observation(algorithm):
    agent = learner(algorithm, Choice)(1500)
    (leaves,) = agent.policy.act(inputs_for(agent.policy, -1, 1), {}, 0, "greedy").actions.values()
    for actions in leaves[""].reshape(2, -1).T:
        assert actions == pytest.approx([0, 1] if is_discrete(algorithm) else [-1, 1], abs=0.1)


def test_it_bootstraps_at_a_time_limit(algorithm):
    agent = learner(algorithm, Endless, gamma=0.98, num_envs=2)(6000)
    for value in values(agent, 0):
        assert value == pytest.approx([1 / (1 - 0.98)], abs=1)


def test_it_compiles_under_xla_once_and_changes_every_network(algorithm, monkeypatch):
    used, call = set(), Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda f, *a: (used.add(f), call(f, *a))[1])
    advance = learner(algorithm, Walk)
    agent = advance(300)

    def traces():
        return {f: (f.traces, f.function.experimental_get_tracing_count()) for f in used}

    def weights():
        return agent.parts()["policy"].state().arrays | agent.parts()["weights"].state().arrays

    early, before = traces(), weights()
    advance(300)
    assert used and traces() == early
    for function in used:
        assert function.traces == 1
        (concrete,) = function.function._list_all_concrete_functions()
        assert concrete.function_def.attr["_XlaMustCompile"].b
    assert [name for name, now in weights().items() if np.array_equal(now, before[name])] == []

"""Many threads get what one thread gets, also while new shapes are being compiled."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.conformance.suite import in_tiers, oldest_run
from tests.helpers import untrained_run
from tests.probes import Walk
from tests.team_probes import Side
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested


@pytest.fixture(autouse=True)
def _switching_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def together(work, arguments, repeats):
    """For each argument, the results of a thread that calls `work` with it so many times."""
    start = threading.Barrier(len(arguments))

    def repeat(argument):
        start.wait()
        return [work(argument) for _ in range(repeats)]

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(repeat, arguments))


def flat(result):
    parts = [np.ravel(x) for x in tf.nest.flatten(result) if x is not None]
    return np.nan_to_num(np.concatenate(parts), nan=-9)  # a league marks untold outcomes with NaN


def assert_as_alone(work, arguments, repeats=20):
    for argument, results in zip(arguments, together(work, arguments, repeats), strict=True):
        alone = flat(work(argument))
        assert_array_equal([flat(result) for result in results], [alone] * repeats)


def assert_each_draw_is_made_once(draw, twin_draws, repeats=20):
    drawn = [x for results in together(lambda _: draw(), range(4), repeats) for x in results]
    expected = sorted(tuple(flat(twin_draws())) for _ in drawn)
    assert sorted(tuple(flat(x)) for x in drawn) == expected
    assert len(set(expected)) > 1


def observations(agent, size):
    spec, seen = agent.policy.spec, np.linspace(-1, 1, size)[:, None]
    return dict.fromkeys(spec.players, seen) if spec.team else seen


def test_each_shape_is_traced_once_while_other_threads_call():
    traced = []

    def double(named):
        traced.append(named["x"].shape[0])
        return {"y": 2 * named["x"]}

    function, sizes = Nested(double, "double"), [1, 2, 2, 3, 4]
    function({"x": np.arange(1.0)})
    results = together(lambda size: function({"x": np.arange(size * 1.0)})["y"], sizes, 50)
    for size, own in zip(sizes, results, strict=True):
        assert_array_equal(own, [range(0, 2 * size, 2)] * 50)
    assert sorted(traced) == [1, 2, 3, 4]


@pytest.mark.parametrize("algorithm", in_tiers("ppo sac", "muzero maddpg"))
def test_predict_with_a_batch_size_for_each_thread(algorithm):
    agent, twin = (tfddpg.load(oldest_run(algorithm)) for _ in range(2))
    assert_as_alone(lambda size: agent.predict(observations(agent, size)), [1, 2])
    agent = tfddpg.load(oldest_run(algorithm))
    seen = observations(agent, 2)
    draws = (partial(each.predict, seen, deterministic=False) for each in (agent, twin))
    assert_each_draw_is_made_once(*draws)


def test_each_thread_keeps_its_own_memory():
    untrained_run("ppo", Walk, {"recurrent": True, "gru_size": 4, "net_arch": [4]}, "run")
    agent = tfddpg.load("run")

    def episode(size):
        first, state = agent.predict(observations(agent, size))
        second, _ = agent.predict(observations(agent, size), state)
        assert not np.allclose(first, second)
        return first, second

    assert_as_alone(episode, [1, 2])


@pytest.mark.extended
def test_a_league_gives_each_thread_the_weights_of_its_own_seats():
    """Its members run through one network, into which each is loaded in turn."""
    settings = {"net_arch": [4], "subpolicies": 2}
    untrained_run("selfplay", partial(Side, *[partial(Walk, True)] * 2), settings, "run")
    agent = tfddpg.load("run")
    seen = observations(agent, 40)
    _, state = agent.predict(seen, deterministic=False)
    expected = flat(agent.action_probabilities(seen))

    def work(slot):
        if slot is None:
            assert_array_equal(flat(agent.action_probabilities(seen)), expected)
            return expected
        seated = state | {"memory/seat": np.full_like(state["memory/seat"], slot)}
        return agent.predict(seen, seated, deterministic=True)[0]

    work(1)  # or the other thread would be done before this had compiled
    assert_as_alone(work, [None, 1], repeats=100)


@pytest.mark.parametrize("algorithm", ["ddpg", pytest.param("muzero", marks=pytest.mark.extended)])
def test_values_from_the_first_call_on(algorithm):
    agent = tfddpg.load(oldest_run(algorithm))

    def work(size):
        seen = observations(agent, size)
        if algorithm == "muzero":
            return agent.action_probabilities(seen)
        return agent.values(seen), agent.q_values(seen, seen)

    assert_as_alone(work, [1, 2])


def test_the_ported_noise_moves_one_step_for_each_call():
    one, twin = (tfddpg.OUNoise(3, seed=0) for _ in range(2))
    assert_each_draw_is_made_once(one.noise, twin.noise, repeats=500)


def test_the_ported_team_acts():
    team, twin = (tfddpg.MADDPG(3, 2, net_arch=[4], dir=name) for name in "ab")
    assert_as_alone(lambda size: team.act(np.ones((2, size, 3))), [1, 2])
    draws = (partial(each.act, np.ones((2, 3)), noise=0.1) for each in (team, twin))
    assert_each_draw_is_made_once(*draws, repeats=100)


@pytest.mark.extended
def test_the_ported_search():
    models = (
        tfddpg.Representation_Model(3, 4),
        tfddpg.Dynamics_Model(4, 2),
        tfddpg.Prediction_Model(4, 2),
    )
    agent, seen = tfddpg.MuZero_Agent(4, 2, *models), np.ones((1, 3))
    drawn = together(lambda _: agent.mcts_inference(seen), range(3), 10)
    agent.mcts.draws = 0
    expected = sorted(tuple(flat(agent.mcts_inference(seen))) for _ in range(30))
    assert_allclose(sorted(tuple(flat(x)) for own in drawn for x in own), expected)

"""The policy that a run gives is a running average of the one that trains."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.conformance.suite import BY_HAND
from tfddpg.core.records import State
from tfddpg.run.averaging import WeightAverage
from tfddpg.testing.probes import Walk
from tfddpg.testing.runs import acts, differences, stored
from tfddpg.testing.runs import train_briefly as train

SEEN = np.linspace(-1, 1, 5)[:, None]


class Held:
    """The state of a policy, and nothing else."""

    def state(self):
        return State(self.arrays)

    def restore(self, state):
        self.arrays = state.arrays


@given(st.sampled_from([0.05, 0.1, 0.5]), st.sampled_from([1, 8, 50]))
def test_a_weight_that_equals_the_step_averages_to_the_integral(share, stride):
    latest, steps = Held(), 20_000
    average = WeightAverage(latest, Held, share)
    for now in range(stride, steps + 1, stride):
        latest.arrays = {"weight": np.float32([now]), "count": np.float64(now)}
        average.follow(now - stride, now)
    found = average.policy().arrays
    # With a density of t ** (1 / share - 1), the mean of t is steps / (1 + share).
    assert found["weight"] == pytest.approx(steps / (1 + share), share / 8)
    assert found["count"] == steps


@pytest.mark.parametrize("algorithm", ["ppo", pytest.param("sac", marks=BY_HAND)])
def test_the_average_is_what_a_user_gets_and_changes_nothing_in_training(algorithm):
    told, settings = [], {"eval_every": 400, "eval_episodes": 3, "eval_share": 100}

    def watch(progress):
        told.append(acts(progress.agent, SEEN))

    agent = train(Walk, "a", 400, algorithm, watch, weight_averaging=0.5, **settings)
    plain = train(Walk, "b", 400, algorithm, weight_averaging=0.0, **settings)
    averaged, usual = stored("a"), stored("b")
    for name in [name for name in usual if name.startswith("policy/")]:
        assert np.array_equal(averaged[f"latest_{name}"], usual[name])
    assert not np.allclose(told[-1], acts(plain, SEEN), atol=1e-4)
    for same in agent, tfddpg.load("a"), tfddpg.load("a", "best"):
        assert np.array_equal(acts(same, SEEN), told[-1])

    for steps in 200, 400:
        train(Walk, "c", 400, algorithm, lambda p, n=steps: p.time_step < n, weight_averaging=0.5)
    assert not differences("a", "c")

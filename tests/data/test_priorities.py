import shutil

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import Eager, differences, stored, train
from tests.probes import Spaces, Walk
from tfddpg.data.priorities import UNIT, Priorities
from tfddpg.runtime.backend import tf

KEY = tf.constant([1, 2], tf.int64)


def rows(*numbers):
    return tf.constant(numbers, tf.int64)


def draw(priorities, count, size=20_000, beta=0.5):
    return [x.numpy() for x in priorities.sample(size, KEY, tf.constant(count, tf.int64), beta)]


def test_rows_come_in_proportion_with_weights_that_undo_it_after_the_ring_has_wrapped():
    priorities = Priorities(300)
    priorities.add(rows(*range(300)))
    priorities.add(rows(*range(300, 320)))
    priorities.update(rows(25, 310, 25), tf.constant([100.0, 202.0, 100.0]))
    numbers, weights = draw(priorities, 320)
    assert (numbers.min(), numbers.max()) == (20, 319)
    assert [np.mean(numbers == n) for n in (25, 310)] == pytest.approx([1 / 6, 202 / 600], abs=0.01)
    assert_allclose(weights[numbers == 25], 100**-0.5, rtol=1e-5)
    assert weights.max() == 1


def test_a_new_row_gets_the_highest_priority_and_a_larger_tree_draws_the_same():
    small, large = Priorities(10), Priorities(5000)
    small.add(rows(0, 1, 2))
    small.update(rows(0, 1), tf.constant([7.0, 0.0]))
    small.update(rows(0), tf.constant([2.0]))
    small.add(rows(3))
    assert_allclose(small.state().arrays["units"] * UNIT, [2, UNIT, 1, 7])
    large.restore(small.state())
    assert_array_equal(draw(small, 4, 100), draw(large, 4, 100))


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
def test_a_priority_is_the_error_to_the_power_alpha_and_weights_reach_the_loss(algorithm):
    settings = {"prioritized_replay": True, "priority_alpha": 0.5, "priority_beta": 1, "gamma": 0}
    settings |= {"net_arch": [8], "train_freq": 8, "gradient_steps": 1, "learning_starts": 0}
    run = Eager(algorithm, Walk, settings | {"preset": "none"})
    run.learn()
    state = run.arrays()  # values start near 0, so the error is the reward
    assert_allclose((state["priorities/units"] * UNIT) ** 2, -state["replay/reward"], atol=0.02)
    batches, update = [], run.agent.learner.update
    run.agent.learner.update = lambda batch, n: (batches.append(batch), update(batch, n))[1]
    run.learn()
    lowest = state["priorities/units"].min() * UNIT
    assert np.min(batches[0].weight) == pytest.approx(lowest, rel=1e-3)


def test_a_prioritised_run_resumes_exactly():
    settings = {"prioritized_replay": True, "buffer_size": 150}
    train(Walk, "run", 300, checkpoint_every=200, **settings)
    shutil.copytree("run", "again", ignore=shutil.ignore_patterns("ddpg-300"))
    train(Walk, "again", 300, **settings)
    assert differences("run", "again") == []
    assert len(set(stored("run")["priorities/units"])) > 100


def test_an_image_replay_is_prioritised_too():
    env = Spaces(spaces.Box(0, 255, (12, 12), np.uint8))
    flat = {"policy": "MlpPolicy", "batch_size": 8, "learning_starts": 0, "buffer_size": 25}
    train(env, "run", 30, prioritized_replay=True, **flat)
    units = stored("run")["priorities/units"]
    assert len(units) == 25 and len(set(units)) > 15

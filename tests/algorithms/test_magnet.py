"""PPO's pull towards a slow copy of its actor, and its log barrier."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from scipy.stats import entropy

from tests.algorithms.rollouts import prepared_minibatch
from tests.helpers import Eager
from tests.probes import Doors, Spaces
from tfddpg.algorithms.ppo.losses import Evaluated, Old, regulariser
from tfddpg.ops.actions import ILLEGAL
from tfddpg.runtime.backend import tf

SMALL = {"preset": "none", "net_arch": [8], "n_steps": 12, "batch_size": 12, "n_epochs": 1}
PULLED = SMALL | {"magnet_coef": 1.0, "magnet_rate": 0.25, "learning_rate": 0.05}
BOTH = {"magnet_coef": 1.0, "log_barrier": True}


@pytest.mark.parametrize("seed", range(3))
def test_the_penalty_is_scipys_two_divergences_among_the_legal_options(seed):
    rng = np.random.default_rng(seed)
    legal = (rng.random((6, 2, 4)) < 0.5) | np.eye(4, dtype=bool)[rng.integers(4, size=(6, 2))]
    now, magnet = log_softmax(np.where(legal, rng.normal(0, 3, (2, 6, 2, 4)), ILLEGAL), axis=-1)
    new = Evaluated(None, None, None, None, tf.constant(now, tf.float32))
    old = Old(None, None, None, tf.constant(magnet, tf.float32))
    found = regulariser(new, old, ent_coef=0.1, log_barrier=True, magnet_coef=0.8)
    barrier, pull = (
        entropy(x, np.exp(now), axis=-1).sum(-1) for x in (1.0 * legal, np.exp(magnet))
    )
    assert_allclose(found, 0.1 * barrier + 0.8 * pull, atol=1e-5)


def test_the_magnet_begins_at_the_actor_and_then_follows_it_by_its_rate():
    run, name = Eager("ppo", Doors, PULLED), "actor/output/bias"
    for variable in run.agent.policy.network.variables.values():  # as `init_from` would
        variable.variable.assign_add(tf.ones_like(variable.variable))
    expected = run.arrays()[f"policy/{name}"]
    for _ in range(3):
        expected = expected + 0.25 * (run.arrays()[f"policy/{name}"] - expected)
        run.learn()
        assert_allclose(run.arrays()[f"weights/magnet/{name}"], expected, atol=1e-6)
    assert not np.allclose(expected, run.arrays()[f"policy/{name}"], atol=1e-3)


def test_a_magnet_with_a_memory_sees_what_the_actor_saw():
    settings = PULLED | {"recurrent": True, "gru_size": 4, "sequence_length": 3, "magnet_rate": 1.0}
    run = Eager("ppo", lambda: Spaces(action=spaces.MultiDiscrete([2, 3])), settings)
    run.learn()
    steps, old = prepared_minibatch(run).data
    picked = np.take_along_axis(old.magnet.numpy(), steps.record["picks"].numpy()[..., None], -1)
    assert np.ptp(old.log_p) > 0.1
    assert_allclose(picked.sum((-2, -1)), old.log_p, atol=1e-5)


@pytest.mark.parametrize("others", [{}, {"gear": spaces.Discrete(3)}])
def test_neither_has_an_effect_where_an_action_holds_a_box(others):
    env = partial(Spaces, action=spaces.Dict(arm=spaces.Box(-1, 1, (1,)), **others))
    usual = SMALL | {"ent_coef": 0.1}
    plain, asked = (Eager("ppo", env, usual | x) for x in ({}, BOTH))
    assert plain.learn(2) == asked.learn(2)
    np.testing.assert_equal(plain.arrays(), asked.arrays())

"""Small trees that are worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tfddpg.runtime.backend import tf
from tfddpg.search import Search


def searched(priors, rewards, discount=0.0, value=0.0, **settings):
    """One search of a model in which every state has these priors, rewards and value."""
    logits = np.float32([np.log(p) if p else -np.inf for p in priors])

    def predict(state):
        return tf.tile(logits[None], [state.shape[0], 1]), tf.fill(state.shape, value)

    def recurrent(state, action):
        reward = tf.gather(np.float32(rewards), action)
        return state, reward, tf.fill(state.shape, discount), *predict(state)

    return Search(lambda x: (x, *predict(x)), recurrent, q_scaling="bounds", **settings)([0])


@pytest.mark.parametrize(("simulations", "visits"), [(4, [4, 0]), (5, [4, 1]), (6, [4, 2])])
def test_puct_follows_the_prior_until_the_bonus_of_the_other_action_is_larger(simulations, visits):
    """A score is Q + P sqrt(N) / (1 + n), where N counts the root's own first visit.

    N = 4: 0.2 + 0.75 * 2 / 4 = 0.575 against 0.25 * 2 = 0.5.
    N = 5: 0.2 + 0.75 * 2.236 / 5 = 0.535 against 0.25 * 2.236 = 0.559.
    N = 6: 0.2 + 0.75 * 2.449 / 5 = 0.567 against 0.8 + 0.25 * 2.449 / 2 = 1.106.
    """
    puct = {"search": "puct", "q_bounds": (0, 1), "pb_c_init": 1.0, "pb_c_base": 1e9}
    found = searched([0.75, 0.25], [0.2, 0.8], num_simulations=simulations, **puct)
    assert found.visits[0].tolist() == visits and found.action[0] == 0
    assert_allclose(found.policy[0], np.divide(visits, simulations))


@pytest.mark.parametrize("search", ["puct", "gumbel"])
def test_a_policy_temperature_of_two_takes_the_root_of_the_priors_at_every_node(search):
    """The roots of 0.9 and 0.1 are as 3 to 1, and an illegal action stays illegal."""

    def q(priors, **settings):
        found = searched(priors, [0.2, 0.3, 9], 0.9, search=search, num_simulations=40, **settings)
        return np.concatenate([found.q, found.visits, found.policy])

    flattened = q([0.9, 0.1, 0], policy_temperature=2)
    assert_allclose(flattened, q([0.75, 0.25, 0]), atol=1e-5)
    assert not np.allclose(flattened, q([0.9, 0.1, 0]), atol=1e-3)


def test_a_backup_averages_returns_whose_sign_turns_at_each_level():
    """One legal action gives a chain. Each simulation's return is 1 - 0.5 times the last one's."""
    found = searched([1, 0], [1, 9], discount=-0.5, value=4.0, search="puct", num_simulations=3)
    returns = [1 - 0.5 * 4, 1 - 0.5 * -1, 1 - 0.5 * 1.5]
    assert found.visits[0].tolist() == [3, 0]
    assert_allclose(found.q[0], [np.mean(returns), 0], atol=1e-6)


def test_gumbel_search_halves_its_candidates_and_adds_scaled_q_to_the_logits():
    """8 simulations are two phases of 4: once each of 4 actions, then twice each of the best 2.

    The bonus is 0.1 * (50 + 3) * Q. After one visit it is 5.1 * Q, and the scores are log(0.4),
    log(0.3) + 0.51, log(0.2) + 1.02 and log(0.1) + 1.53: -0.92, -0.69, -0.59 and -0.77.
    """
    priors, q = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0, 0.1, 0.2, 0.3])
    found = searched(priors, q, search="gumbel", num_simulations=8)
    improved = priors * np.exp(5.3 * q)
    assert found.visits[0].tolist() == [1, 3, 3, 1] and found.action[0] == 2
    assert_allclose(found.policy[0], improved / improved.sum(), rtol=1e-5)

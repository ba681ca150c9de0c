"""MuZero with actions that its search must sample."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import tfddpg
from tests.algorithms.test_mixed_sac import Plant, pay
from tests.conformance.suite import BY_HAND
from tests.helpers import train
from tfddpg import InputError, testing
from tfddpg.algorithms.muzero import agent
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.sampling import Sampler
from tfddpg.envs.adapters.gym_spaces import from_gymnasium
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

MIXED = from_gymnasium(Plant.action_space, "the action")


class Sampled:
    """MuZero, as the conformance suite meets it with a Box."""

    class config(MuZeroConfig):
        probed_by_choices = False
        probe_preset = MuZeroConfig.probe_preset | {"sampled_actions": 4, "reanalyse": 1.0}

    name = "sampledmuzero"
    make_policy, make_agent = staticmethod(agent.make_policy), staticmethod(agent.make_agent)


def test_the_loss_on_the_stored_moments_is_the_likelihood_of_the_weighted_samples():
    rng, sampler = np.random.default_rng(0), Sampler(MIXED, 6)
    values, weights = rng.uniform(-1, 1, 6), rng.dirichlet(np.ones(6))
    first, second = rng.integers(2, size=6), rng.integers(3, size=6)
    samples = np.c_[values, np.eye(2)[first], np.eye(3)[second]].astype(np.float32)
    output = rng.normal(size=7).astype(np.float32)
    mean, spread = 1.2 * np.tanh(output[0]), 0.1 + 0.9 / (1 + np.exp(-output[1]))
    density = stats.norm.logpdf(values, mean, spread) + np.log(2 * np.pi) / 2
    chances = [np.exp(x) / np.exp(x).sum() for x in (output[2:4], output[4:])]
    expected = -weights @ (spread * density + np.log(chances[0][first] * chances[1][second]))
    target = sampler.target(tf.constant(samples[None]), tf.constant(weights[None], tf.float32))
    assert sampler.loss(tf.constant(output[None]), target).numpy()[0] == pytest.approx(
        expected, rel=1e-4
    )


def test_samples_follow_the_policy_keep_to_masks_and_begin_with_the_likeliest():
    sampler, size = Sampler(MIXED, 2), 4000
    output = tf.constant([[0.0, -1.0, 0.0, np.log(3), 0.0, 9.0, 0.0]] * size, tf.float32)
    legal = tf.constant([[True, True, True, False, True]] * size)
    noise = sampler.noise(Key.of(0, "test", size))
    likeliest, drawn = (sampler.actions(output, noise[:, n], legal).numpy() for n in range(2))
    assert (likeliest == [0, 0, 1, 1, 0, 0]).all()
    assert drawn[:, 0].std() == pytest.approx(0.1 + 0.9 / (1 + np.e), abs=0.02)
    assert drawn[:, 1:].mean(axis=0) == pytest.approx([0.25, 0.75, 0.5, 0, 0.5], abs=0.03)
    anything = sampler.at_random(Key.of(0, "test", size), legal).numpy()
    assert anything[:, 0].std() == pytest.approx(3**-0.5, abs=0.02)
    assert anything.mean(axis=0) == pytest.approx([0, 0.5, 0.5, 0.5, 0, 0.5], abs=0.03)


@pytest.mark.extended
def test_it_learns_numbers_and_choices_together_and_exports_its_network():
    settings = {"sampled_actions": 8, "num_simulations": 8, "epsilon": 0.2, "largest_return": 2}
    settings |= {"unroll_steps": 1, "n_steps": 1, "learning_rate": 3e-3, "buffer_size": 1000}
    trained = train(Plant, "run", 3000, "muzero", **settings)
    for x, switches in (-1.0, [0, 2]), (1.0, [1, 0]):
        action, _ = trained.predict([x], action_masks=[1, 1, 1, 0, 1])
        assert action["switches"].tolist() == switches
        assert action["pump"] == pytest.approx([x / 2], abs=0.2)
        worst = {"pump": [x / 2], "switches": [1 - switches[0], 2 - switches[1]]}
        assert trained.q_values([x], worst) == pytest.approx(
            pay(x, x / 2, *worst["switches"]), abs=0.2
        )
    (facts,) = tfddpg.export("run", "onnx", "policy.onnx").values()
    assert "value" in facts["outputs"]


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(x, marks=pytest.mark.extended if x is testing.check_resuming else BY_HAND)
        for x in testing.checks.CHECKS
    ],
)
def test_it_conforms(check):
    check(Sampled)


@pytest.mark.parametrize(
    ("space", "settings", "said"),
    [
        (gym.spaces.Box(-np.inf, np.inf, (1,)), {}, "needs finite ones"),
        (gym.spaces.Box(-1, 1, (1,)), {"search": "naive"}, "search=naive needs one Discrete"),
        (gym.spaces.MultiBinary(2), {"learn_rules": True}, "learn_rules needs one Discrete"),
    ],
)
def test_what_it_cannot_search_is_refused(space, settings, said):
    kind = type("Other", (Plant,), {"action_space": space})
    with pytest.raises(InputError, match=said):
        train(kind, "run", 10, "muzero", **settings)

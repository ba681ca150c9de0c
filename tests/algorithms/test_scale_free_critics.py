"""Critics of bins, the scale of their rewards, the lower of two values, and pink noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import Eager
from tfddpg.agents.action_head import ActionHead
from tfddpg.agents.learner import Batch
from tfddpg.agents.q_function import QFunction
from tfddpg.algorithms.registry import config_class, make_agent
from tfddpg.core.errors import InputError
from tfddpg.core.spaces import Space
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.task import Task
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.ops.normalisers import ReturnRange
from tfddpg.ops.support import Histogram
from tfddpg.run.resolver import resolve
from tfddpg.runtime.backend import tf
from tfddpg.testing.probes import Delayed, Endless, Walk
from tfddpg.testing.runs import made
from tfddpg.testing.runs import train_briefly as train


@given(st.floats(-4, 4))
def test_the_loss_is_least_for_a_gaussian_whose_mean_is_the_target(target):
    histogram = Histogram(51)
    logits = tf.constant(-0.5 * ((np.linspace(-5, 5, 51)[None] - target) / 0.15) ** 2, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = histogram.loss(logits, tf.constant([target]))
    assert np.abs(tape.gradient(loss, logits)).max() < 1e-4
    assert histogram.decode(logits).numpy() == pytest.approx([target], abs=1e-3)


@pytest.mark.parametrize(("ends", "largest"), [(False, 1.875), (True, 1.5)])
@pytest.mark.parametrize("size", [-1e-7, 1e7])
def test_the_largest_return_goes_on_until_a_true_end(ends, largest, size):
    scale, reward = ReturnRange(1, 0.5, 4.0), tf.fill([2, 1], size)
    for _ in range(2):
        scale.update(reward, tf.constant([[False], [ends]]), tf.ones([2, 1], tf.bool))
    assert scale(reward).numpy() == pytest.approx(np.sign(size) * 4 / largest)


def test_a_log_sets_the_same_scale():
    scale, no = ReturnRange(1, 0.5, 4.0), np.zeros(2, bool)
    rows = {"reward": np.float32([3, 3]), "first": ~no, "terminated": no, "valid": ~no}
    for _ in range(2):
        scale.update_from_log(rows)
    assert scale(tf.constant(3.0)).numpy() == pytest.approx(4 / 1.875)


@pytest.mark.parametrize(
    ("algorithm", "task", "known"),
    [
        ("sac", Endless, [10, 10]),
        pytest.param("sac", lambda: Delayed(True), [0.9, 1], marks=pytest.mark.extended),
        pytest.param("ddpg", Delayed, [0.9, 1], marks=pytest.mark.extended),
    ],
)
def test_values_from_bins_are_in_the_units_of_the_task(algorithm, task, known):
    agent = train(task, "run", 3000, algorithm, gamma=0.9, critic_bins=51, min_with_online=True)
    seen = [[0.0], [0.0 if task is Endless else 1.0]]
    assert agent.values(np.float32(seen)) == pytest.approx(known, 0.04)


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
@pytest.mark.parametrize("shift", [-3.0, 3.0])
def test_a_target_follows_the_trained_critic_down_and_not_up(algorithm, shift):
    config = config_class(algorithm)(net_arch=[8], steps=10, min_with_online=True)
    learner = make_agent(algorithm, spec_of(made(Walk)), config).learner
    seen, ones = {VECTOR: tf.constant([[0.1], [0.7]])}, tf.ones(2)
    batch = Batch(seen, tf.zeros([2, 1]), ones, 0.5 * ones, seen, ones)

    def target():
        if algorithm == "sac":
            return learner.td_target(batch, 0.1, tf.ones).numpy()
        return learner.td_target(batch, learner.targets.encode(seen), tf.constant(0, tf.int64))

    before, weights = np.array(target()), learner.critic.online.layers.mlp.read
    weights.write({"output/bias": weights()["output/bias"] + shift})
    assert np.array(target()) - before == pytest.approx([0.5 * min(shift, 0)] * 2, abs=1e-5)


@pytest.mark.parametrize(
    ("gamma", "known"), [(0.9, [0.5, 0.5, 1 - 1 / 6, 0.9, 0.9]), (0.4, [0.4] * 5)]
)
def test_the_horizon_grows_in_a_straight_line_and_never_passes_gammas(gamma, known):
    settings = {"preset": "none", "net_arch": [4], "batch_size": 4, "learning_starts": 2}
    settings |= {"gamma": gamma, "n_steps": 1, "first_gamma": 0.5, "gamma_warmup": 2}
    run, found = Eager("ddpg", Endless, settings), []
    for _ in range(5):
        run.learn()
        found.append(run.agent._batch_of(run.agent._sample(tf.constant(0, tf.int64))).discount[0])
    assert np.array(found) == pytest.approx(known)


@pytest.mark.parametrize(("endings", "known"), [(0, 0.5), (1, 0.625), (2, 0.75), (4, 0.9)])
def test_the_share_of_steps_that_end_an_episode_is_added_to_the_first_discount(endings, known):
    settings = {"preset": "none", "net_arch": [4], "batch_size": 4, "learning_starts": 2}
    run = Eager("ddpg", Endless, settings | {"gamma": 0.9, "first_gamma": 0.5})
    run.learn()
    sample = {"terminated": np.arange(4) < endings, "length": np.array([1, 3, 2, 2])}
    assert run.agent._discount(sample).numpy() == pytest.approx(known)


@pytest.mark.parametrize(("sensors", "gain"), [(1, 1), (18, 3)])
def test_a_balanced_action_weighs_as_much_as_the_sensors(sensors, gain):
    space, rng = Space.leaf("Box", (sensors,), "float32", -1, 1), np.random.default_rng(0)
    seen, action = (tf.constant(rng.random((5, n), np.float32)) for n in (sensors, 2))
    balanced, plain = (
        QFunction(Preprocessor(space, config), 2, config)
        for config in (config_class("sac")(net_arch=[8], balance_action=x) for x in (True, False))
    )
    assert balanced.q(seen, action).numpy() == pytest.approx(plain.q(seen, gain * action).numpy())


def test_a_task_whose_preset_extends_gets_the_general_one_too():
    named, own = (resolve("ddpg", Task(env), {}).config for env in ("Pendulum-v1", Walk))
    differing = {name for name, value in named.to_json().items() if own.to_json()[name] != value}
    assert differing == {"steps", "eval_min_interval"} and named.critic_bins == 51


def test_pink_noise_is_standard_and_as_correlated_as_its_held_parts():
    head = ActionHead(spec_of(made(Walk)).solo, 0, team=False)
    noise = np.array([head.pink_noise(16, tick, 64, "noise")[:, 0] for tick in range(2048)])
    assert noise.var() == pytest.approx(1, abs=0.02)
    for lag in 1, 4, 16:
        shared = np.mean([max(0, 1 - lag / hold) for hold in (1, 2, 4, 8, 16)])
        assert np.mean(noise[lag:] * noise[:-lag]) == pytest.approx(shared, abs=0.02)


@pytest.mark.parametrize("preset", ["auto", "fast"])
def test_a_fixed_temperature_gets_no_bins_which_its_entropy_could_overflow(preset):
    learnt, fixed = (
        resolve("sac", Task(Walk), {"preset": preset, "learn_ent_coef": x}).config
        for x in (True, False)
    )
    assert (learnt.critic_bins, learnt.n_critics) == (51, 1)
    assert (fixed.critic_bins, fixed.n_critics) == (0, 2)


def test_too_few_bins_are_refused():
    with pytest.raises(InputError, match="at least 11"):
        resolve("sac", Task(Walk), {"critic_bins": 1})

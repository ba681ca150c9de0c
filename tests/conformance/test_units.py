"""Learning does not depend on the units of sensors and rewards, nor on one wild value."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conformance.suite import in_tiers
from tfddpg import testing
from tfddpg.envs.task import Task
from tfddpg.ops.normalisers import RewardNormaliser, RobustMeanStd
from tfddpg.run.resolver import resolve
from tfddpg.runtime.backend import tf
from tfddpg.testing.probes import Choice, InOtherUnits
from tfddpg.testing.runs import probe
from tfddpg.testing.runs import train_briefly as train

NORMALISED = {"normalize_observations": True, "normalize_rewards": True}
SIZES = st.sampled_from([1e-7, 1e-3, 1.0, 1e4, 1e7])


@pytest.mark.parametrize("algorithm", in_tiers("mappo", "sac ppo dqn muzero"))
def test_the_units_make_no_difference(algorithm):
    testing.check_units(algorithm)


@pytest.mark.parametrize("algorithm", in_tiers("", "sac ddpg"))
def test_they_make_none_with_the_fast_preset(algorithm):
    testing.check_units(algorithm, preset="fast", num_envs=2, train_freq=5)


@pytest.mark.extended
def test_the_check_fails_with_the_usual_epsilon():
    with pytest.raises(AssertionError, match="With a sensor of"):
        testing.check_units("ppo", robust_normalizers=False)


@pytest.mark.parametrize(
    "algorithm",
    [
        "ddpg",
        "td3",
        "sac",
        "tqc",
        "ppo",
        "a2c",
        "dqn",
        "td3bc",
        "mappo",
        "maddpg",
        "qmix",
        "vdn",
        "muzero",
    ],
)
def test_a_new_run_normalises_by_default(algorithm):
    env = probe(lambda discrete: InOtherUnits(Choice(discrete), 1e3, 0, 1), algorithm)
    config = resolve(algorithm, Task(env), {}).config
    assert NORMALISED.items() <= config.to_json().items() and config.robust_normalizers


def test_a_task_with_a_preset_is_normalised_once_a_wrapper_may_have_changed_its_units():
    def scaled():
        return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 1e6 * reward)

    plain, wrapped = (resolve("a2c", Task(env), {}).config for env in ("CartPole-v1", scaled))
    assert wrapped.normalize_rewards and wrapped.normalize_observations
    assert wrapped.num_envs == plain.num_envs == 8 and not plain.normalize_rewards


def taken_in(values, batch):
    moments = RobustMeanStd(1)
    for rows in np.float32(values).reshape(-1, batch, 1):
        moments.update(tf.constant(rows), tf.ones(batch, tf.bool))
    return moments


@given(SIZES, st.integers(-50, 50), st.sampled_from([None, 0, 1, 2, 30]), st.sampled_from([5, 40]))
def test_a_sensor_is_standardised_at_any_scale_despite_one_outlier(size, offset, wild, batch):
    usual = np.tile([-1.0, 1.0], 20)
    values = size * (usual + offset)
    if wild is not None:
        values[wild] = 1e12 * size
    found = taken_in(values, batch).standardise(np.float32(size * (usual[:2, None] + offset)))
    # An outlier counts as if it lay ten ranges above the rest, at 21.
    counted = usual if wild is None else np.where(np.arange(40) == wild, 21, usual)
    assert found.numpy().ravel() == pytest.approx(
        (usual[:2] - counted.mean()) / counted.std(), 1e-3
    )


@pytest.mark.parametrize("wild", [0, 1, 2])
def test_an_outlier_among_the_very_first_readings_leaves_the_sensor_alive(wild):
    values = np.tile([-1.0, 1.0], 20)
    values[wild] = 1e12
    low, high = taken_in(values, 1).standardise(np.float32([[-1], [1]])).numpy().ravel()
    assert high - low > 1


def test_a_sensor_that_stands_still_is_0_and_counts_once_it_moves():
    assert not taken_in([1e5] * 10, 5).standardise(np.float32([[1e5]])).numpy().any()
    moved = taken_in([0.0] * 90 + [1e-7] * 10, 10).standardise(np.float32([[0], [1e-7]]))
    assert moved.numpy().ravel() == pytest.approx([-1 / 3, 3], 1e-4)


@given(SIZES)
def test_one_huge_reward_counts_as_a_hundred_usual_ones_until_it_comes_again(size):
    normaliser, yes = RewardNormaliser(4, 0.0, robust=True), tf.ones([1, 4], tf.bool)
    rewards = tf.constant([[0, size, size, 1e9 * size]])
    normaliser.update(0 * rewards, yes, yes)
    assert not normaliser(0 * rewards).numpy().any()
    for expected in 1e2, 1e9:
        normaliser.update(rewards, yes, yes)
        usual, huge = normaliser(rewards).numpy()[0, 2:]
        assert huge / usual == pytest.approx(expected, 1e-3)


class Troubled(Choice):
    """One sensor never moves, and the one that matters wakes late. So does the reward."""

    def __init__(self, discrete=False):
        super().__init__(discrete)
        self.observation_space, self.steps = gym.spaces.Box(-np.inf, np.inf, (2,)), 0

    def reset(self, **options):
        (x,), info = super().reset(**options)
        reading = 1e12 if self.steps == 400 else 1e-5 * x * (self.steps > 200)
        return np.float32([101_325, reading]), info

    def step(self, action):
        _, reward, *rest = super().step(action)
        self.steps += 1
        paid = -1e12 if self.steps == 450 else 1e-5 * reward * (self.steps > 200)
        return np.float32([101_325, 0]), paid, *rest


@pytest.mark.parametrize(
    "algorithm",
    ["ppo", *(pytest.param(x, marks=pytest.mark.extended) for x in ("ddpg", "sac", "dqn"))],
)
def test_it_learns_despite_dead_and_late_sensors_a_late_reward_and_outliers(algorithm):
    discrete = algorithm == "dqn"
    agent = train(lambda: Troubled(discrete), "run", 6000, algorithm, **NORMALISED)
    actions = agent.predict(np.float32([[101_325, -1e-5], [101_325, 1e-5]]))[0].ravel()
    assert ((2 * actions - 1 if discrete else actions) * [-1, 1] > 0.5).all()

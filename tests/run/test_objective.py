"""No default changes what the user has asked to be maximised."""

from functools import partial
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.helpers import NO_UPDATES, Eager
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.core.records import Trajectory
from tfddpg.envs.task import Task
from tfddpg.ops.normalisers import RewardNormaliser
from tfddpg.presets import settings_of
from tfddpg.run.collect.clock import blank_clocks, read_clocks
from tfddpg.run.resolver import resolve
from tfddpg.runtime.backend import tf
from tfddpg.testing.probes import Probe, Side, Walk
from tfddpg.testing.runs import differences, stored
from tfddpg.testing.runs import train_briefly as train


def ends_by_clock(episodes):
    """Whether each episode's time limit is taken for an end, for its list of observations."""
    rows = [[{"vector": np.float32([x])} for x in episode] for episode in episodes]
    known, ends, no = blank_clocks(rows[0][0]), [], np.zeros(1, bool)
    for episode in rows:
        for now, after in pairwise(episode):
            cut = np.array([after is episode[-1]])
            known, step = read_clocks(known, Trajectory(now, {}, after, {}, no, no, cut, ~no))
            assert step.terminated[0] != step.truncated[0] if cut[0] else not step.terminated[0]
        ends.append(bool(step.terminated[0]))
    return ends


@given(st.integers(0, 999))
def test_only_an_input_that_shows_the_limit_and_nothing_else_is_a_clock(seed):
    rng = np.random.default_rng(seed)

    def episodes(time):
        return [[[rng.normal(), 7, time(t)] for t in range(5)] for _ in range(3)]

    for clock in lambda t: t, lambda t: 1 - t / 4:
        assert ends_by_clock(episodes(clock)) == [False, True, True]
    for slow in lambda t: t == 4, lambda t: t // 2:
        assert ends_by_clock(episodes(slow)) == [False, False, True]
    prices = rng.normal(size=5).tolist()
    for other in (
        lambda t: t % 4,
        lambda t: min(t, 3),
        lambda t: t + rng.random(),
        prices.__getitem__,
    ):
        assert ends_by_clock(episodes(other)) == [False] * 3


def test_a_clock_may_start_at_any_time_but_a_wall_at_which_episodes_are_cut_is_none():
    assert ends_by_clock([[[t] for t in range(n, 6)] for n in (0, 3, 1)]) == [False, True, True]
    for walks in [[0, 1, 0, 1, 2]] * 3, [[0, 1, 1, 2], [0, 0, 0, 1, 2], [0, 1, 2], [0, 0, 0, 1, 2]]:
        assert not any(ends_by_clock([[[x] for x in walk] for walk in walks]))


class Shift(Probe):
    """It costs 1 for each of four hours, and shows the hour."""

    def move(self, action):
        self.x = self.t / 4
        return -1, False, self.t == 4


class ShiftInTensorFlow(tfddpg.TensorFlowEnv):
    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))
    max_episode_steps = 4

    def reset(self, key):
        return tf.zeros([key.size, 1])

    def step(self, state, action, key):
        return state + 0.25, -tf.ones([key.size]), tf.zeros([key.size], tf.bool)


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        ("ppo", Shift),
        ("ppo", ShiftInTensorFlow),
        pytest.param("ddpg", Shift, marks=pytest.mark.extended),
        pytest.param("mappo", partial(Side, Shift, Shift), marks=pytest.mark.extended),
    ],
)
def test_values_before_a_visible_time_limit_are_the_rest_of_the_episode(algorithm, env):
    agent = train(env, "run", 3000, algorithm, gamma=0.99)
    hours = np.float32([[0], [0.25], [0.5], [0.75]])
    values = (
        agent.values(dict.fromkeys(["player_0", "player_1"], hours))["player_0"]
        if algorithm == "mappo"
        else agent.values(hours)
    )
    assert values == pytest.approx([-3.94, -2.97, -1.99, -1], abs=0.25)


def test_what_is_known_of_clocks_resumes():
    run = partial(train, Shift, num_envs=2, **NO_UPDATES)
    run("whole", 40), run("broken", 10), run("broken", 40)
    assert not differences("whole", "broken") and stored("whole")["collector/clocks/possible"].all()


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=2, max_size=6), st.booleans())
def test_normalised_rewards_keep_their_proportions(rewards, rare):
    rewards = np.float32(2 * rewards + [rewards[0]] * 500 * rare)[None]
    normaliser, yes = RewardNormaliser(rewards.size, 0.9, robust=True), np.ones(rewards.shape, bool)
    normaliser.update(tf.constant(rewards), tf.constant(yes), tf.constant(yes))
    restored = normaliser.restore_units(scaled := normaliser(rewards)).numpy()
    assert restored == pytest.approx(rewards, rel=1e-4, abs=1e-20) and np.abs(scaled).max() <= 10


def test_no_general_preset_shifts_or_clips_rewards_or_changes_the_task():
    changing = {"standardize_rewards", "robust_normalizers", "max_episode_steps", "env_kwargs"}
    for kind in map(config_class, ALGORITHMS):
        for name in "vector_preset", "image_preset", "team_preset", "game_preset", "fast_settings":
            assert not changing & settings_of(getattr(kind, name), lambda _: True).keys()


class Leaves(Probe):
    """It pays the same on each step, and is gone after so many."""

    def __init__(self, pay, steps):
        super().__init__(True)
        self.pay, self.steps = pay, steps

    def move(self, action):
        return self.pay, self.t == self.steps, False


@pytest.mark.parametrize(("pays", "team"), [((2, 2), [2, 2, 2]), ((4, 2), [3, 1, 1])])
def test_a_teams_shared_reward_does_not_shrink_when_an_agent_dies(pays, team):
    env = partial(Side, partial(Leaves, pays[0], 1), partial(Leaves, pays[1], 3))
    run = Eager("qmix", env, {"num_envs": 1, "train_freq": 3, "preset": "none"})
    steps = run.collector.collect(3)
    for form in steps, tf.nest.map_structure(tf.constant, steps):
        assert np.mean(run.agent._rewards_of(form), axis=-1).ravel().tolist() == team


@pytest.mark.parametrize("algorithm", ["dqn", "vdn"])
def test_exploration_does_not_depend_on_the_total_unless_it_is_asked_to(algorithm):
    def config(steps, **settings):
        one = partial(Walk, True)
        env = one if algorithm == "dqn" else partial(Side, one, one)
        return resolve(algorithm, Task(env), {"steps": steps, **settings}).config

    assert config(100).epsilon_schedule == config(10**7).epsilon_schedule
    assert config(1000, exploration_fraction=0.5).epsilon_schedule[1][0] == 500

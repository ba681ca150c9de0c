"""The built-in tasks for several agents, and teams written in TensorFlow."""

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from mpe2 import simple_spread_v4
from numpy.testing import assert_allclose
from pettingzoo.test import parallel_api_test, parallel_seed_test

from tfddpg import InputError, TensorFlowTeam
from tfddpg.core.records import CORRECTION_KEY, Requirements
from tfddpg.envs.builtin import TEAM_TASKS
from tfddpg.envs.tasks.households import Households
from tfddpg.envs.tasks.rally import Rally
from tfddpg.envs.tasks.spread import Spread
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf


@pytest.mark.parametrize("kwargs", [{}, {"N": 5, "local_ratio": 0.2, "continuous_actions": True}])
def test_each_step_of_spread_equals_mpe2s(kwargs):
    theirs, ours, rows = simple_spread_v4.parallel_env(**kwargs), Spread(**kwargs), []
    world, agents = theirs.unwrapped.world, theirs.possible_agents
    for number, agent in enumerate(agents):
        theirs.action_space(agent).seed(number)
    for episode in range(12):
        theirs.reset(seed=episode)
        while theirs.agents:
            before = [[a.state.p_pos for a in world.agents], [a.state.p_vel for a in world.agents]]
            before = np.array([*before, [mark.state.p_pos for mark in world.landmarks]])
            actions = {agent: theirs.action_space(agent).sample() for agent in agents}
            results = actions, *theirs.step(actions)[:2]
            rows.append(
                [before, *([x[agent] for agent in agents] for x in results), theirs.state()]
            )
    before, action, seen, reward, state = map(np.array, zip(*rows, strict=True))
    start = dict(
        zip(["place", "speed", "marks"], tf.unstack(np.float32(before), axis=1), strict=True)
    )
    after, paid, ended = ours.step(start, tf.constant(action), None)
    assert (np.ptp(reward, axis=1) > 0).sum() > 5  # some agents touched
    assert_allclose(ours.observe(after), seen, atol=2e-5)
    assert_allclose(ours.global_state(after), state, atol=2e-5)
    assert_allclose(paid, reward, atol=2e-5)
    assert not ended.numpy().any() and len(rows) == 12 * ours.max_episode_steps
    assert ours.possible_agents == agents and ours.state_space == theirs.state_space
    assert ours.observation_space == theirs.observation_space("agent_0")
    assert ours.action_space == theirs.action_space("agent_0")
    first = ours.reset(Key.of(0, "a", 2000))
    assert not first["speed"].numpy().any()
    for name in ("place", "marks"):
        assert np.percentile(first[name], [0, 25, 100]) == pytest.approx([-1, -0.5, 1], abs=0.03)


@pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:Agent was given reward but was dead",  # a rule of the battlefield
)
@pytest.mark.parametrize("name", TEAM_TASKS)
@pytest.mark.extended
def test_each_passes_pettingzoos_tests_and_renders(name):
    env = pettingzoo.make("parallel", name, render_mode="rgb_array")
    parallel_api_test(env)
    parallel_seed_test(lambda: pettingzoo.make("parallel", name), 30)
    if name in ("RockPaperScissors-v0", "MatchingPennies-v0"):  # one step, and no picture
        return
    env.reset(seed=0)
    before = env.render()
    for _ in range(3):
        seen = env.step({agent: env.action_space(agent).sample() for agent in env.agents})[0]
    assert all(env.observation_space(agent).contains(x) for agent, x in seen.items())
    assert before.dtype == np.uint8 and before.shape[2] == 3 and (before != env.render()).any()


def first_episodes(choose, size=50):
    batch = TensorBatch(Rally(), size, Rally.max_episode_steps, 0)
    observations, going, lengths, returns = batch.reset(), np.ones(size, bool), 0, 0
    while going.any():
        step = batch.step(
            {"group0": {"": np.float32(choose(observations.views["group0"].observation[""]))}}
        )
        lengths, returns = lengths + going, returns + going[:, None] * step.reward["group0"]
        observations, going = step.observations, going & ~(step.terminated | step.truncated)
    return lengths, returns


def test_a_rally_lasts_with_players_who_run_to_the_ball_and_not_with_those_who_stand():
    def chase(seen):
        own, _, x, y, dx, dy = np.moveaxis(seen, -1, 0)
        landing = x + dx * (dy - 0.1 + np.sqrt((dy - 0.1) ** 2 + 4 * y)) / 2
        run = 10 * (np.where(landing > 0, landing, 0.5) - own)
        return np.stack([run, (own / 0.7 - 0.7) / 0.4], axis=-1).clip(-1, 1)

    lengths, returns = first_episodes(chase)
    assert np.median(lengths) == 400
    assert np.median(returns, axis=0) == pytest.approx([0.1 * 400 / 14 / 2] * 2, abs=0.11)
    lengths, returns = first_episodes(lambda seen: np.ones((*seen.shape[:2], 2)))
    assert (lengths == 8).all()  # it falls 0.02 * (1 + ... + 8) = 0.72, from 0.7
    assert np.sort(returns, axis=1) == pytest.approx(np.tile([-0.01, 0], (50, 1)))


@pytest.mark.parametrize("seed", range(3))
def test_households_never_charge_beyond_the_grid_limit_and_idle_ones_earn_nothing(seed):
    env, rng = Households(homes=4), np.random.default_rng(seed)
    env.reset(seed=seed)
    limited = 0
    while env.agents:
        infos = env.step({agent: np.float32(rng.uniform(-0.5, 1, 1)) for agent in env.agents})[4]
        if any(info["corrected_action"][0] > 1e-9 for info in infos.values()):
            assert env.drawn[-1] <= 8 + 1e-6
            limited += env.drawn[-1] > 8 - 1e-6
    assert limited
    env.reset(seed=seed)
    while env.agents:
        assert not any(env.step(dict.fromkeys(env.agents, np.float32([0])))[1].values())


class Candles(TensorFlowTeam):
    """Agent `i` burns out after `i + 1` steps, and has no legal action afterwards."""

    possible_agents = ("short", "long")
    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def reset(self, key):
        return tf.zeros([key.size, 2, 1])

    def alive(self, state):
        return state[..., 0] < [1, 2]

    def action_masks(self, state):
        return self.alive(state)[..., None] & [False, True]

    def step(self, state, action, key):
        info = {"corrected_action": tf.ones_like(action)}
        return state + 1, tf.cast(action, tf.float32), tf.zeros([key.size], tf.bool), info


def test_a_tensorflow_team_ends_when_all_have_left():
    batch = TensorBatch(Candles(), 1, None, 0, needs=Requirements(corrections=True))
    assert batch.reset().views["group0"].legal.tolist() == [[[0, 1], [0, 1]]]
    one, two = (batch.step({"group0": {"": np.array([[0, 1]])}}) for _ in range(2))
    assert one.final.views["group0"].alive.tolist() == [[0, 1]] and not one.terminated
    assert one.extras[CORRECTION_KEY].tolist() == [[1, 0]] and two.terminated
    parallel_api_test(Candles().to_pettingzoo())


def test_a_team_reward_needs_the_axis_of_players():
    class Pooled(Candles):
        def step(self, state, action, key):
            return state, tf.zeros([key.size]), tf.zeros([key.size], tf.bool)

    with pytest.raises(InputError, match=r"reward of Pooled should be a tensor of shape \(3, 2\)"):
        TensorBatch(Pooled(), 3, None, 0)

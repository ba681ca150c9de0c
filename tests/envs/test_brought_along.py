"""Environments of the kinds that people bring."""

from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector.utils import batch_space
from pettingzoo.test import parallel_api_test

import tfddpg
from tests.helpers import NO_UPDATES
from tfddpg import InputError, RunError
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.gym_spaces import from_gymnasium
from tfddpg.envs.integrations import openspiel
from tfddpg.envs.task import Task
from tfddpg.ops.actions import BoxActions
from tfddpg.run.resolver import resolve
from tfddpg.testing.probes import Walk
from tfddpg.testing.runs import differences, made
from tfddpg.testing.runs import train_briefly as train

STILL = {"agent": {"": np.zeros((2, 1), int)}}


class Batch(gym.vector.VectorEnv):
    """Its episodes show 0, 1, 2 and 3, pay 1, 2 and 4, and begin anew within their last step."""

    num_envs, single_action_space = 2, gym.spaces.Discrete(2)
    observation_space = single_observation_space = gym.spaces.Box(0, 3, (1,))  # as EnvPool has it
    action_space = batch_space(single_action_space, 2)

    def __init__(self, key, **metadata):
        self.key, self.metadata, self.spec = key, metadata, object()

    def reset(self, *, seed=None, options=None):
        self.t = np.zeros((2, 1), np.float32)
        return self.t, {}

    def step(self, actions):
        reward, last = 2 ** self.t[:, 0], self.t + 1
        self.t[:] = last % 3
        cut = last[:, 0] == 3
        return (
            self.t,
            reward,
            np.zeros(2, bool),
            cut,
            {self.key: last} if self.key and cut[0] else {},
        )


def played(env):
    batch = GymBatch([made(env)], 0)
    batch.reset()
    steps = [batch.step(STILL) for _ in range(6)]
    return [(x.reward["agent"][0, 0], x.final.views["agent"].observation[""].max()) for x in steps]


def test_a_vector_environment_is_read_by_what_it_does():
    for key in "final_obs", "final_observation":
        assert played(Batch(key)) == [(1, 1), (2, 2), (4, 3)] * 2
    assert played(Batch(None, autoreset_mode="SameStep")) == [(1, 1), (2, 2), (4, 2)] * 2
    with pytest.raises(RunError, match="autoreset_mode"):
        played(Batch(None))


def test_a_normaliser_that_cannot_be_saved_is_refused():
    def inside():
        return gym.vector.AsyncVectorEnv([lambda: gym.wrappers.NormalizeObservation(Walk())])

    with pytest.raises(InputError, match=r"NormalizeObservation in this vector.*num_envs"):
        train(inside, "run", 2, **NO_UPDATES)


def test_each_whole_number_of_a_box_has_an_equal_share():
    space = gym.spaces.Tuple([gym.spaces.Box(-2, 2, (1,), np.int16), gym.spaces.Box(0, 1, (1,))])
    boxes = BoxActions(from_gymnasium(space, "it"))
    leaves = boxes.to_env(np.linspace([-1, -1], [1, 1], 500))
    assert leaves["0"].dtype == np.int16 and len(np.unique(leaves["1"])) == 500
    assert [x.tolist() for x in np.unique(leaves["0"], return_counts=True)] == [
        [-2, -1, 0, 1, 2],
        [100] * 5,
    ]
    whole = np.array([[n, 0.5] for n in range(-2, 3)])
    assert np.array_equal(boxes.to_units(boxes.from_units(whole)), whole)


class Orders(Walk):
    def __init__(self):
        super().__init__()
        self.action_space = gym.spaces.Box(0, 9, (1,), np.int32)

    def step(self, action):
        assert self.action_space.contains(action)
        return np.zeros(1, np.float32), -abs(float(action[0]) - 7) / 5, True, False, {}


@pytest.mark.parametrize("algorithm", ["ppo", pytest.param("sac", marks=pytest.mark.extended)])
def test_a_box_of_whole_numbers_is_learnt_and_exported(algorithm):
    assert train(Orders, "run", 1500, algorithm).predict([0])[0].tolist() == [7]
    for kind in "onnx", "litert":
        (facts,) = tfddpg.export("run", kind, kind).values()
        assert facts["outputs"]["action"]["dtype"] == "int32"


def test_a_wrapper_may_make_one_number_of_a_vector_reward():
    class Two(Walk):
        def step(self, action):
            return np.zeros(1, np.float32), np.float32([1, 2]), False, False, {}

    Path("mine.py").write_text(
        "import gymnasium\nclass Sum(gymnasium.RewardWrapper):\n"
        "    def reward(self, reward): return reward.sum()\n"
    )
    config = {
        "wrappers": ["mine.py:Sum", "NormalizeReward"],
        "max_episode_steps": 4,
        "action_repeat": 2,
    }
    episodes = []
    train(Two, "run", 4, "ddpg", lambda p: episodes.extend(p.episodes), **config, **NO_UPDATES)
    assert [x.reward for x in episodes] == [12, 12]
    with pytest.raises(RunError, match="reward should be one number"):
        train(Two, "bare", 4, **NO_UPDATES)


@pytest.mark.parametrize("holder", ["", "Noisy."])
def test_subprocesses_do_not_share_the_draws_of_a_modules_generator(holder):
    Path("noisy.py").write_text(
        "import numpy as np\nfrom tfddpg.testing.probes import Walk\n"
        "rng = np.random.default_rng(0)\n"
        "class Noisy(Walk):\n    rng = np.random.default_rng(1)\n"
        f"    def move(self, action): return {holder}rng.random(), True, False\n"
    )
    paid = []
    config = {"num_envs": 2, "subprocesses": 2, **NO_UPDATES}
    train(
        "noisy.py:Noisy",
        "run",
        6,
        "ddpg",
        lambda p: paid.extend(x.reward for x in p.episodes),
        **config,
    )
    assert len(set(paid)) == 6


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore")
def test_deepmind_control_by_id_resumes_exactly():
    run = partial(train, "dm_control/finger-turn_hard-v0", max_episode_steps=7, **NO_UPDATES)
    run("whole", 30), run("broken", 17), run("broken", 30)
    assert not differences("whole", "broken")
    assert tfddpg.evaluate("whole", episodes=1).lengths == [7]


def test_openspiel_takes_parameters_in_the_name():
    for name in "go(board_size=5,komi=2)", "go( board_size = 5 )":
        assert made(f"openspiel/{name}").spec.solo.action.high == 25
    for name, message in ("go(size=5)", "no parameter 'size'"), ("go(board_size", "Cannot make"):
        with pytest.raises(InputError, match=message):
            made(f"openspiel/{name}")


def test_an_openspiel_board_keeps_its_shape_for_convolutions():
    task = Task("openspiel/breakthrough(rows=6,columns=5)")
    config = resolve("alphazero", task, {"image_keys": "observation"}).config
    board, flat = task.first(config).env, made(task.source.given).env
    board.reset(seed=0), flat.reset(seed=0)
    seen = board.observe("player_1")
    assert seen["observation"].shape == (3, 6, 5) and config.channels == "first"
    assert np.array_equal(np.append(seen["observation"], seen["player"]), flat.observe("player_1"))


def test_openspiels_simultaneous_games_pay_as_it_does():
    parallel_api_test(openspiel.make("goofspiel(num_cards=4)"), 20)
    env = openspiel.make("matrix_rps")
    env.reset(seed=0)
    assert env.step({"player_0": 0, "player_1": 1})[1] == {"player_0": -1, "player_1": 1}
    assert train(
        "openspiel/goofspiel(num_cards=3)", "run", 10, "selfplay", symmetric=False
    ).time_step


def test_a_deal_follows_the_seed_and_is_another_in_each_episode():
    def deals(*seeds):
        env = openspiel.make("negotiation")
        return [(env.reset(seed=seed), env.observe("player_0").tobytes())[1] for seed in seeds]

    assert deals(1, 2, 3) == deals(3, 2, 1)[::-1] and len(set(deals(1, 2, 3))) == 3


@pytest.mark.parametrize("env", ["openspiel/catch", "mpe/simple-v3"])
def test_a_game_of_one_player_is_a_single_agents_task(env):
    agent = train(env, "run", 30, "dqn", **NO_UPDATES)
    result = tfddpg.evaluate("run", episodes=2)
    assert result.lengths == [9 if "catch" in env else 25] * 2 and all(result.returns)
    assert np.shape(agent.predict(agent.make_env().reset(seed=0)[0])[0]) == ()

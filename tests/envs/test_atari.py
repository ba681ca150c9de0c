"""Atari games by their id, on the real emulator."""

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import curves, differences, new_settings, train
from tfddpg.agents.logged import _rows
from tfddpg.algorithms.registry import config_class, make_agent
from tfddpg.core.config import RunSettings
from tfddpg.core.dataset import LoggedEpisode
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import name_of, spec_of
from tfddpg.envs.integrations.atari import QuickReset
from tfddpg.envs.providers import is_atari
from tfddpg.envs.task import Task
from tfddpg.run.collect.collector import Collector
from tfddpg.run.collect.episodes import as_reported
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.remote.messages import ENDED
from tfddpg.run.remote.worker import _RolloutRecorder

INVADERS = "ALE/SpaceInvaders-v5"
TINY = {"conv_layers": [[2, 8, 8]], "features_dim": 4, "num_envs": 1, "net_arch": []}


def settings_for(algorithm, env, typed=None, **explicit):
    made = Task(env).make(RunSettings(env_kwargs=explicit.get("env_kwargs", {})))
    kind = config_class(algorithm)
    return new_settings(kind, name_of(made), spec_of(made), explicit, typed=typed or env)


@pytest.mark.parametrize("env", ["ALE/Pong-v5", "ale_py:ALE/Pong-v5", "PongNoFrameskip-v4"])
@pytest.mark.parametrize(("algorithm", "preset"), [("dqn", "auto"), ("ppo", "sb3")])
def test_an_id_gets_the_standard_preprocessing(env, algorithm, preset):
    config = settings_for(algorithm, env, preset=preset)
    assert config.atari_preprocessing and config.greyscale
    assert (config.resize, config.frame_stack) == ((84, 84), 4)


@pytest.mark.parametrize(
    "explicit",
    [
        {"atari_preprocessing": False},
        {"wrappers": ["GrayscaleObservation"]},
        {"action_repeat": 2},
        {"env_kwargs": {"obs_type": "ram"}},
        {"typed": "mine.py:make"},
    ],
)
def test_a_game_that_the_user_prepares_is_left_alone(explicit):
    config = settings_for("dqn", "ALE/Pong-v5", **explicit)
    assert not config.atari_preprocessing and config.frame_stack == 1


def test_the_registry_says_which_ids_are_games(monkeypatch):
    assert settings_for("dqn", "ale_py:Boxing-v4").atari_preprocessing
    monkeypatch.setitem(gym.registry, "Pong-v0", gym.spec("CartPole-v1"))
    assert not is_atari("Pong-v0")


def test_other_tasks_and_other_ways_of_holding_an_action_are_refused():
    for env, settings, said in [
        ("CartPole-v1", {}, "named by its id"),
        ("ALE/Pong-v5", {"action_repeat": 2}, "no action_repeat"),
        ("ALE/Pong-v5", {"env_kwargs": {"frameskip": (2, 5)}}, "one whole number"),
    ]:
        with pytest.raises(tfddpg.InputError, match=said):
            tfddpg.train("dqn", env, config={"atari_preprocessing": True, **settings})


def test_a_step_is_four_frames_of_the_game_and_the_brighter_of_the_last_two():
    settings = RunSettings(atari_preprocessing=True, atari_noop_max=0, atari_clip_reward=False)
    ours, game = Task(INVADERS).make(settings), gym.make(INVADERS, frameskip=1)
    seen, _ = ours.reset(seed=3)
    game.reset(seed=3)
    assert np.array_equal(seen, [game.step(action) for action in [1] * 4 + [2] * 4][-1][0])
    paid = flickered = 0
    for action in np.random.default_rng(0).integers(6, size=90):
        frames, rewards, *_ = zip(*[game.step(action) for _ in range(4)], strict=True)
        seen, reward, *_ = ours.step(action)
        assert np.array_equal(seen, np.maximum(*frames[2:])) and reward == sum(rewards)
        paid, flickered = paid + reward, flickered + (seen != frames[3]).any()
    assert paid >= 5 and flickered


def test_games_begin_after_1_to_30_idle_frames():
    env = Task("ALE/Freeway-v5").make(RunSettings(atari_preprocessing=True))
    env.reset(seed=0)
    idle = {env.reset() and env.unwrapped.ale.getEpisodeFrameNumber() for _ in range(40)}
    assert len(idle) > 15 and idle <= set(range(1, 31))


def test_learning_sees_signs_and_lives_and_reports_see_the_game():
    config = settings_for("dqn", INVADERS, buffer_size=10**6, **TINY)
    env = Task(INVADERS).make(config)
    agent, steps = make_agent("dqn", spec_of(env), config), []
    batch = GymBatch([env], 0, needs=config.needs(spec_of(env)))
    collector = Collector(batch, agent.policy, lambda step, _: steps.append(as_reported(step)))
    collector.begin()
    learnt = collector.collect(1300)

    end = next(i for i, step in enumerate(steps) if step.terminated) + 1
    score = np.ravel([step.reward["agent"] for step in steps])
    assert score.max() >= 10 and np.array_equal(learnt.reward["agent"].ravel(), np.sign(score))
    assert learnt.terminated[:end].sum() == 3  # the game's lives
    assert np.array_equal(learnt.first[1:], learnt.terminated[:-1])
    assert learnt.observation["image"].shape[1:] == (1, 4, 84, 84)

    worker = _RolloutRecorder(agent.policy, 1300, False)
    for step in steps[:end]:
        worker.watch(step, 0)
    assert [bool(x[ENDED].item()) for x in worker.extras] == [False] * (end - 1) + [True]

    paid = LoggedEpisode(
        {"": np.zeros((3, 210, 160, 3), "u1")}, {"": np.zeros(2, int)}, np.array([30.0, -5]), True
    )
    assert next(_rows(agent.policy, paid))["reward"].tolist() == [1, -1]

    agent.store(agent._rows_of(learnt))
    frames, rows = agent.replay._frames["image"], agent.replay.rows
    per_row = sum(x[0].nbytes for x in rows.arrays.values())
    assert 10**6 * (frames.count / 1300 * 84 * 84 + per_row) < 7.5e9

    (played,) = Evaluator([env], 1, 0, 27_000).run(agent.policy).returns
    assert played % 5 == 0 and env.unwrapped.ale.lives() == 0


@pytest.mark.extended
@pytest.mark.parametrize("algorithm", ["dqn", pytest.param("ppo", marks=pytest.mark.exhaustive)])
def test_a_run_resumes_within_a_game_and_predict_takes_the_games_own_frames(algorithm):
    settings = TINY | {"max_episode_steps": 260}
    settings |= {"learning_starts": 250} if algorithm == "dqn" else {}
    train(INVADERS, "unbroken", 300, algorithm, **settings)
    for stop in (220, 300):
        agent = train(
            INVADERS, "broken", 300, algorithm, lambda p, s=stop: p.time_step < s, **settings
        )
    assert differences("unbroken", "broken") == []
    (_, score), *_ = curves("broken")["reward"]
    assert score >= 20 and score % 5 == 0
    assert agent.predict(gym.make(INVADERS).reset()[0])[0] in range(6)
    assert tfddpg.evaluate("broken", episodes=1).lengths == [260]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Breakout", {}),
        ("Freeway", {"mode": 3, "difficulty": 1}),
        ("MsPacman", {"repeat_action_probability": 0.6}),
        ("Seaquest", {"full_action_space": True}),
    ],
)
def test_a_seed_plays_ale_pys_own_frames_without_loading_the_game_again(name, options):
    ours, theirs = (gym.make(f"ALE/{name}-v5", frameskip=1, **options) for _ in range(2))
    ours, rng = QuickReset(ours), np.random.default_rng(0)
    ours.unwrapped.load_game = None
    for seed in 2**40, 7, None, 7:
        assert np.array_equal(ours.reset(seed=seed)[0], theirs.reset(seed=seed)[0])
        assert ours.np_random.random() == theirs.np_random.random()
        for action in rng.integers(ours.action_space.n, size=400):
            (a, *paid, _), (b, *due, _) = ours.step(action), theirs.step(action)
            assert np.array_equal(a, b) and paid == due

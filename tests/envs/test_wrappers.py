"""The `wrappers` setting."""

import json
from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests.envs.test_action_repeat import Count
from tests.helpers import curves, differences, files_of, stored, train
from tfddpg.core.config import RunSettings
from tfddpg.envs.task import Task

CLIP = {"ClipReward": {"max_reward": 1}}
OWN = """
import gymnasium as gym
open("imported", "w").close()
class Pay(gym.RewardWrapper):
    def __init__(self, env, wage):
        super().__init__(env)
        self.wage = wage
    def reward(self, reward):
        return self.wage
"""
QUICK = "--set", "net_arch=4", "--set", "progress=false", "--eval-every", 0, "--dir", "run"


@pytest.mark.parametrize(
    "more",
    [
        {"wrappers": [CLIP]},
        {"wrappers": [CLIP], "action_repeat": 4},
        {"wrappers": [{"MaxAndSkipObservation": {"skip": 3}}, CLIP]},
        {"wrappers": [CLIP], "num_envs": 2, "subprocesses": 2},
    ],
)
def test_the_learner_gets_the_wrapped_reward_and_reports_give_the_tasks_own(more):
    seen = []
    train(Count, "run", 40, callback=seen.append, eval_every=40, eval_episodes=2, **more)
    assert set(stored("run")["replay/reward"]) == {1}
    assert {episode.reward for progress in seen for episode in progress.episodes} == {55}
    assert seen[-1].evaluation.returns == [55, 55]
    points = curves("run")
    assert {value for _, value in points["reward"]} == {55}
    assert not [tag for tag in points if tag.startswith("info")]


def test_wrappers_apply_in_order_and_lists_become_what_they_need():
    wrappers = [
        {"RescaleAction": {"min_action": [0], "max_action": [1]}},
        {"gymnasium.wrappers.FrameStackObservation": {"stack_size": 2}},
        {"ReshapeObservation": {"shape": [3, 2]}},
    ]
    env = Task("Pendulum-v1").make(RunSettings(wrappers=wrappers))
    assert env.reset(seed=0)[0].shape == (3, 2)
    env.step(np.float32([0.25]))
    assert env.unwrapped.last_u == -1  # a quarter of the way from -2 to 2


@pytest.mark.parametrize(
    "typed",
    [
        ["--set", "wrappers=[TimeAwareObservation, {ClipReward: {min_reward: -1}}]"],
        ["--config", "settings.yaml"],
        ["--config", "settings.toml"],
    ],
)
def test_a_stored_run_rebuilds_gymnasiums_wrappers(typed, command):
    yaml = "wrappers:\n  - TimeAwareObservation\n  - ClipReward:\n      min_reward: -1\n"
    Path("settings.yaml").write_text(yaml)
    toml = "[wrappers.TimeAwareObservation]\n[wrappers.ClipReward]\nmin_reward = -1\n"
    Path("settings.toml").write_text(toml)
    assert command("train", "ddpg", "--steps", 10, *QUICK, *typed)[0] == 0
    assert command("train", "ddpg", "--steps", 20, "--dir", "run")[0] == 0
    replay = stored("run")
    assert replay["replay/inputs/vector"][:, 3].tolist() == list(range(20))
    assert replay["replay/reward"].min() == -1
    status, output, _ = command("eval", "run", "--json", "--episodes", 2)
    assert status == 0 and json.loads(output)["mean_return"] < -200


def test_a_users_wrapper_runs_only_when_it_is_named(command):
    Path("own.py").write_text(OWN)
    named = "--set", "wrappers=[{own.py:Pay: {wage: 7}}]"
    assert command("train", "ddpg", "--steps", 10, *QUICK, *named)[0] == 0
    Path("imported").unlink()
    Path("own.py").write_text(OWN + "\n")  # so that it would be imported anew
    before = files_of("run")
    for arguments in ["train", "ddpg", "--steps", 20, "--dir", "run"], ["eval", "run"]:
        status, _, errors = command(*arguments)
        assert status == 2 and """--set 'wrappers=[{"own.py:Pay": {"wage": 7}}]'""" in errors
    assert command("inspect", "run")[0] == 0 and tfddpg.load("run").time_step == 10
    assert not Path("imported").exists() and files_of("run") == before
    moved = "--set", f"wrappers={json.dumps([{f'{Path.cwd()}/own.py:Pay': {'wage': 7}}])}"
    assert command("train", "ddpg", "--steps", 20, "--dir", "run", *moved)[0] == 0
    assert stored("run")["replay/reward"].tolist() == [7] * 20
    assert command("eval", "run", "--episodes", 1, *named)[0] == 0


def test_a_wrapped_run_resumes_exactly():
    wrappers = [{"FrameStackObservation": {"stack_size": 2}}, {"ClipReward": {"min_reward": -1}}]
    settings = {"wrappers": wrappers, "action_repeat": 2}
    train("Pendulum-v1", "unbroken", 150, **settings)
    train("Pendulum-v1", "broken", 130, **settings)
    train("Pendulum-v1", "broken", 150)
    assert differences("unbroken", "broken") == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("ClipRewrad", "Did you mean ClipReward"),
        ("os.system", "Unknown wrapper"),
        ("missing.py:Wrapper", "no file missing.py"),
        ("builtins:repr", "should give a gymnasium.Env"),
        ("[{ClipReward: {most: 1}}]", "unexpected keyword argument 'most'"),
        ("[{ClipReward: {min_reward: 2, max_reward: 1}}]", "refused the arguments"),
        ("FrameStackObservation", "stack_size"),
        ("GrayscaleObservation", "refused the arguments"),
        ("[{TransformReward: {func: abs}}]", "must be a function"),
        ("AddRenderObservation", "render_mode=rgb_array"),
        ("RecordVideo", "Use video_every"),
        ("[{RecordVideo: {video_folder: x}}]", "video_every"),
        ("[{ClipReward: 1}]", "a list of names"),
        ("3", "a list of names"),
    ],
)
def test_a_bad_wrapper_is_refused_before_training(value, message, command):
    status, _, errors = command("train", "ddpg", "--dir", "run", "--set", f"wrappers={value}")
    assert status == 2 and message in errors and len(errors) < 600
    assert not Path("run").exists()


def test_a_team_is_told_that_wrappers_are_gymnasiums():
    with pytest.raises(tfddpg.InputError, match="multi-agent environment"):
        train("TFSpread-v0", "run", 10, "mappo", wrappers=[CLIP])

"""One resolver: `tfddpg config` prints what a run stores, and a setting changes only itself."""

from contextlib import ExitStack
from functools import partial

import gymnasium as gym
import pettingzoo
import pytest
import yaml

import tfddpg
from tests.conformance.suite import in_tiers
from tests.helpers import made
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.core.config_file import read_config
from tfddpg.envs.task import Task
from tfddpg.run.plan import make_plan
from tfddpg.run.resolver import resolve
from tfddpg.storage.run_folder import RunFolder


def demonstration(algorithm):
    """Its default task, made by code."""
    name = config_class(algorithm).default_env
    made(name)
    if name in gym.registry:
        return gym.make(name)
    return pettingzoo.make("parallel" if name in pettingzoo.parallel_registry else "aec", name)


def printed(command, *arguments):
    status, text, errors = command("config", *arguments)
    assert status == 0, errors
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    sources = {line.partition(":")[0]: line.rpartition("  # ")[2] for line in lines}
    return text, sources


def planned(algorithm, env, explicit, monkeypatch):
    """The settings that `train` hands to the loop, which stores them."""
    monkeypatch.setattr("tfddpg.run.plan.LogSource.open", lambda *_: None)
    with ExitStack() as stack:
        return make_plan(algorithm, env, None, explicit, {}, "run", stack).identity.config


@pytest.mark.parametrize("way", ["id", "function", "object"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_config_prints_what_a_run_gets(algorithm, way, command, monkeypatch, tmp_path):
    (tmp_path / "task.py").write_text(
        "from tests.run.test_resolver import demonstration\n"
        f"def make(): return demonstration({algorithm!r})"
    )
    env = config_class(algorithm).default_env if way == "id" else "task.py:make"
    explicit = {"eval_num_envs": 1}
    if way == "object":  # a command takes none, so this is the call that it makes
        env = demonstration(algorithm)
        shown = resolve(algorithm, Task(env), explicit).config.to_json()
    else:
        text, _ = printed(command, algorithm, "--env", env, "--set", "eval_num_envs=1")
        (tmp_path / "shown.yaml").write_text(text)
        shown = read_config("shown.yaml")
        assert list(shown) == config_class(algorithm).listed_settings()
    kept = planned(algorithm, env, explicit, monkeypatch)
    assert shown == {name: kept[name] for name in shown}


@pytest.mark.parametrize("algorithm", in_tiers(quick="sac", offline=False))
def test_a_checkpoint_holds_what_config_printed(algorithm, command, tmp_path):
    env = "LunarLanderContinuous-v3" if algorithm == "sac" else config_class(algorithm).default_env
    preset = "fast" if algorithm == "sac" else "auto"
    text, _ = printed(command, algorithm, "--env", env, "--set", f"preset={preset}")
    (tmp_path / "shown.yaml").write_text(text)
    tfddpg.train(algorithm, env, dir="run", config={"preset": preset}, callback=lambda _: False)
    kept, shown = RunFolder("run").newest([]).manifest.config, read_config("shown.yaml")
    assert shown == {name: kept[name] for name in shown}


def test_each_value_shows_its_source(command, tmp_path):
    (tmp_path / "mine.yaml").write_text("tau: 0.5\nbatch_size: 32")
    arguments = "sac --env Pendulum-v1 --config mine.yaml --set preset=fast --set batch_size=64"
    text, sources = printed(command, *arguments.split(), "--set", "num_envs=4")
    assert [sources[name] for name in ("seed", "net_arch", "tau", "batch_size", "train_freq")] == [
        *("default", "preset for speed", "--config", "--set"),
        "the preset's rollout, with num_envs=4",
    ]
    assert yaml.safe_load(text)["train_freq"] == 2


def test_an_algorithm_lists_only_its_own_settings_and_accepts_the_others(command, capfd):
    assert not {"gamma", "buffer_size", "exact_arguments"} & printed(command, "bc")[1].keys()
    assert not {"atari_life_loss", "her"} & printed(command, "maddpg")[1].keys()
    config = {"clip_range": 0.1, "eval_every": 0}
    tfddpg.train("a2c", steps=5, dir="run", config=config)
    assert "clip_range has no effect here" in capfd.readouterr().err


CASES = [
    *[(algorithm, config_class(algorithm).default_env, {}) for algorithm in ALGORITHMS],
    ("sac", "LunarLanderContinuous-v3", {"preset": "fast"}),
    ("ppo", "Acrobot-v1", {"preset": "fast", "num_envs": 4}),
    ("ppo", partial(gym.make, "CartPole-v1"), {"steps": None}),
    ("ppo", "CartPole-v1", {"eval_in_place": True}),
    ("dqn", "CartPole-v1", {"steps": None}),
    ("ddpg", "PixelReach-v0", {}),
    ("td3", "Pendulum-v1", {"preset": "sb3"}),
    ("sac", "parking-v0", {}),
    ("dqn", "ALE/Pong-v5", {}),
    ("qmix", "Foraging-8x8-2p-2f-coop-v3", {}),
    ("mappo", partial(gym.make, "lbforaging:Foraging-8x8-2p-2f-coop-v3"), {}),
    ("muzero", "TFConnectFour-v0", {}),
]


@pytest.mark.parametrize(("algorithm", "env", "explicit"), CASES)
def test_setting_any_value_to_what_it_is_changes_nothing(algorithm, env, explicit):
    with ExitStack() as stack:
        task = Task(env, stack)
        before = resolve(algorithm, task, explicit).config.to_json()
        for name, value in before.items():
            after = resolve(algorithm, task, explicit | {name: value}).config.to_json()
            assert after == before, name
        assert resolve(algorithm, task, before).config.to_json() == before


@pytest.mark.parametrize(
    ("algorithm", "env", "preset", "name", "value"),
    [
        ("sac", "Pendulum-v1", "fast", "net_arch", [32]),
        ("sac", "Pendulum-v1", "fast", "train_freq", 8),
        ("ddpg", "Pendulum-v1", "auto", "eval_every", 100),
        ("ddpg", "PixelReach-v0", "auto", "conv_layers", [[4, 3, 2]]),
        ("mappo", "MatchingPennies-v0", "auto", "net_arch", [32]),
        ("muzero", "TFConnectFour-v0", "auto", "num_simulations", 4),
        ("muzero", "TFConnectFour-v0", "auto", "state_size", 8),
    ],
)
def test_setting_a_value_changes_that_value_alone(algorithm, env, preset, name, value):
    before, after = (
        resolve(algorithm, Task(env), {"preset": preset} | own).config.to_json()
        for own in ({}, {name: value})
    )
    assert after == before | {name: value} != before

"""`preset=fast`, and the preset for a task that has none of its own."""

from functools import partial
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.conformance.suite import BY_HAND
from tests.helpers import differences, made, new_settings
from tests.probes import Spaces
from tfddpg import InputError
from tfddpg.algorithms.registry import config_class
from tfddpg.core.settings import with_default
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.task import Task
from tfddpg.run import resolver

FAST = ["sac", "tqc", "td3", "ddpg", "ppo"]
QUIET = {"eval_every": 0, "progress": False}
NUMBERS = partial(Spaces, spaces.Box(-1, 1, (3,)))


def settled(algorithm, env=NUMBERS, name="Own", single=False, **explicit):
    kind = config_class(algorithm) if isinstance(algorithm, str) else algorithm
    return new_settings(kind, name, spec_of(made(env)), explicit, single)


@pytest.mark.parametrize("algorithm", FAST)
def test_fast_does_not_read_the_tasks_name(algorithm):
    names = "Own", "Pendulum-v1", "MountainCarContinuous-v0"
    first, *others = (settled(algorithm, name=name, preset="fast") for name in names)
    assert first.num_envs >= 8 and others == [first, first]


@given(st.integers(1, 8))
def test_fewer_copies_than_a_presets_play_a_rollout_of_at_least_its_size(envs):
    config = settled("td3", preset="fast", num_envs=envs)
    assert (config.num_envs, config.gradient_steps) == (envs, 4)
    assert 8 <= config.round_size < 8 + envs


@pytest.mark.parametrize(
    ("env", "cores", "asked", "processes"),
    [
        ("Hopper-v5", 8, {}, (1, True)),
        ("LunarLander-v3", 2, {}, (1, True)),
        ("Hopper-v5", 1, {}, (0, False)),
        ("Hopper-v5", 2, {"subprocesses": 0}, (0, True)),
        ("Hopper-v5", 2, {"preset": "auto", "num_envs": 4}, (0, False)),
        ("CartPole-v1", 2, {}, (0, False)),
        (partial(gymnasium.make, "Hopper-v5"), 2, {}, (0, False)),
    ],
)
def test_fast_steps_physics_on_two_cores(env, cores, asked, processes, monkeypatch):
    monkeypatch.setattr(resolver, "core_count", lambda: cores)
    monkeypatch.setattr(resolver, "start_method", lambda: "fork")
    config = resolver.resolve("ppo", Task(env), {"preset": "fast"} | asked).config
    assert (config.subprocesses, config.step_in_main) == processes


@pytest.mark.extended
@pytest.mark.parametrize(("algorithm", "env"), [("sac", "Hopper-v5"), ("ppo", "LunarLander-v3")])
def test_the_second_core_changes_no_result(algorithm, env, monkeypatch):
    config = QUIET | {"preset": "fast"} | ({"learning_starts": 512} if algorithm == "sac" else {})
    for name, cores in {"one": [0], "two": [0, 1]}.items():
        monkeypatch.setattr(resolver, "core_count", cores.__len__)
        agent = tfddpg.train(algorithm, env, steps=2048, dir=name, config=config)
        assert agent.config.subprocesses == len(cores) - 1
    assert not differences("one", "two")


def test_what_the_user_sets_wins_over_fast():
    config = settled("td3", preset="fast", net_arch=[32], train_freq=8, tau=0.5)
    assert (config.critic_widths, config.updates_per_round, config.tau) == ((192, 128), 4, 0.5)
    assert settled("sac", preset="fast", subprocesses=20).num_envs == 20


@pytest.mark.parametrize(
    ("algorithm", "env", "said"),
    [
        ("a2c", partial(Spaces, spaces.Box(0, 255, (48, 48, 3), np.uint8)), "one agent and images"),
        ("selfplay", "BattlefieldSym-v0", "several agents and numbers"),
        ("muzero", "CartPole-v1", "one agent and numbers"),
    ],
)
def test_fast_says_what_it_is_not_for(algorithm, env, said):
    with pytest.raises(InputError, match=f"no preset=fast for {said}.* Leave it out"):
        settled(algorithm, env, preset="fast")


def test_fast_with_one_object_says_how_to_pass_a_factory(capsys):
    config = QUIET | {"preset": "fast"}
    agent = tfddpg.train("sac", gymnasium.make("Pendulum-v1"), steps=32, dir="a", config=config)
    assert (agent.config.num_envs, agent.config.train_freq) == (1, 8)
    assert "cannot be copied" in (said := capsys.readouterr().err) and "env=lambda" in said


@pytest.mark.parametrize("algorithm", ["sac", pytest.param("td3", marks=BY_HAND)])
def test_a_fast_run_resumes_to_the_same_bits_whatever_the_preset_becomes(algorithm, monkeypatch):
    config = QUIET | {"preset": "fast", "learning_starts": 160}
    run = partial(tfddpg.train, algorithm, "Pendulum-v1", config=config)
    run(steps=480, dir="whole")
    run(steps=480, dir="broken", callback=lambda progress: progress.time_step < 320)
    monkeypatch.setattr(config_class(algorithm), "fast_preset", lambda *_: {"num_envs": 2})
    assert run(steps=480, dir="broken").time_step == 480
    assert not differences("whole", "broken")


@pytest.mark.parametrize("algorithm", FAST)
def test_no_copy_of_an_environment_is_made_unasked(algorithm):
    assert settled(algorithm).num_envs == 1


def test_the_preset_for_vectors_yields_to_every_other_choice():
    kind = config_class("ppo")

    class Own(kind):
        gamma: float = with_default(kind, "gamma", 0.5)

    assert (settled(kind).gamma, settled(kind).normalize_observations) == (0.995, True)
    assert (settled(Own).gamma, settled(Own).normalize_observations) == (0.5, True)
    assert not settled(kind, encoder="(object)").normalize_observations
    for other in {"preset": "none"}, {"preset": "sb3"}, {"name": "BlindCartPole-v0"}:
        assert settled(kind, **other).gae_lambda == 0.95


def test_a_preset_that_changes_the_task_applies_whole_or_not_at_all():
    kind, spec = config_class("ddpg"), spec_of(made("PixelReach-v0"))
    by_id = new_settings(kind, "CarRacing-v3", spec, {}, typed="CarRacing-v3")
    assert (by_id.action_repeat, by_id.frame_stack, by_id.gamma) == (4, 3, 0.98)
    assert new_settings(kind, "CarRacing-v3", spec, {}) == new_settings(kind, "Own", spec, {})


def test_a_users_preset_for_a_camera_task_applies():
    class Own(tfddpg.DDPGConfig):
        presets: ClassVar = {"Camera-v0": {"gamma": 0.5}}

    assert settled(Own, "PixelReach-v0", "Camera-v0").gamma == 0.5

"""What wrappers learn reaches evaluation, checkpoints and `predict`."""

import shutil
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers as w
from numpy.testing import assert_allclose, assert_array_equal

import tfddpg
from tests.helpers import NO_UPDATES, ROOT, differences, stored, train
from tests.probes import Walk
from tfddpg.core.wrapper_setting import name_and_arguments
from tfddpg.envs.adapters import normalising
from tfddpg.envs.adapters.normalising import OBSERVATION, REWARD


def celsius():
    space = gym.spaces.Box(-100, 100, (1,))
    return w.TransformObservation(Walk(), lambda x: 20 + 5 * x, space)


def changed(env, function):
    return w.TransformObservation(env, function, env.observation_space)


def as_cleanrl_wraps_it():
    env = changed(w.NormalizeObservation(celsius()), lambda x: np.clip(x, -10, 10))
    return w.TransformReward(w.NormalizeReward(env), lambda r: np.clip(r, -10, 10))


def squashed():
    return w.ClipReward(w.NormalizeReward(changed(w.NormalizeObservation(celsius()), np.tanh)), -1)


def frozen():
    env = w.NormalizeObservation(celsius())
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    ("make", "kinds"),
    [
        (as_cleanrl_wraps_it, [OBSERVATION, REWARD]),
        (
            lambda: w.ClipAction(w.FrameStackObservation(w.NormalizeObservation(Walk()), 2)),
            [OBSERVATION],
        ),
        (lambda: changed(w.NormalizeReward(Walk()), np.tanh), [REWARD]),
        (lambda: changed(w.NormalizeObservation(Walk()), lambda x: np.clip(x, -5, 5)), []),
        (squashed, []),
        (frozen, []),
    ],
)
def test_a_wrapper_is_absorbed_only_if_nothing_depends_on_its_work(make, kinds):
    assert [k for k in (OBSERVATION, REWARD) if normalising.absorbable(make(), k)] == kinds


def test_absorbed_wrappers_give_the_run_that_the_settings_give(capsys):
    env = as_cleanrl_wraps_it()
    own = {"normalize_observations": True, "normalize_rewards": True}
    train(celsius, "bare", 100, **NO_UPDATES, **own)
    wrapped = partial(train, as_cleanrl_wraps_it, "wrapped", **NO_UPDATES, **own)
    wrapped(60)
    agent = wrapped(100, absorbed_wrappers=None)
    assert "predict and exports take observations that are not" in capsys.readouterr().err
    assert not differences("bare", "wrapped")
    assert 15 < stored("wrapped")["policy/observation_moments/mean"] < 25
    assert tfddpg.evaluate("wrapped", as_cleanrl_wraps_it).returns == (
        tfddpg.evaluate("bare", celsius).returns
    )
    assert_array_equal(agent.restore_wrappers(env).reset(seed=1)[0], celsius().reset(seed=1)[0])


def test_statistics_that_stay_in_their_wrappers_are_shared_saved_and_resumed(capsys):
    made = []

    def make():
        made.append(squashed())
        return made[-1]

    settings = NO_UPDATES | {"num_envs": 2, "eval_every": 10**6, "eval_episodes": 3}
    seen = []
    agent = train(make, "whole", 126, callback=seen.append, **settings)
    assert "restore_wrappers" in capsys.readouterr().err
    learnt = made[0].get_wrapper_attr("obs_rms")
    assert learnt.count > 63 and made[2].get_wrapper_attr("obs_rms").count < 1
    env = tfddpg.load("whole", "best").restore_wrappers(squashed())
    raw = celsius().reset(seed=5)[0]
    expected = np.tanh((raw - learnt.mean) / np.sqrt(learnt.var + 1e-8))
    assert_allclose([env.reset(seed=5)[0] for _ in range(2)], [expected] * 2, rtol=1e-5)
    assert tfddpg.evaluate("whole", squashed).returns == tfddpg.evaluate(agent, env).returns

    train(squashed, "broken", 50, **settings, subprocesses=2)
    train(squashed, "broken", 90, **settings, subprocesses=1)
    train(squashed, "broken", 126, **settings, subprocesses=0, callback=seen.append)
    assert not differences("whole", "broken")
    assert seen[-1].evaluation.returns == seen[62].evaluation.returns
    with pytest.raises(tfddpg.InputError, match="has no such wrapper"):
        tfddpg.evaluate("whole", celsius, episodes=1)


def test_an_environment_object_is_absorbed_again():
    env = w.NormalizeObservation(celsius())
    for folder in "ab":
        config = {"preset": "none", "progress": False, "eval_every": 0}
        agent = tfddpg.train("ddpg", env, steps=2, dir=folder, config=config)
        assert agent.config.normalize_observations
    refusing = partial(train, normalize_observations=False, **NO_UPDATES)
    count = "NormalizeObservation/obs_rms/count"
    first = refusing(env, "c", 9).wrapper_statistics[count]
    again = refusing(lambda: w.NormalizeObservation(celsius()), "d", 9, init_from="c")
    assert again.wrapper_statistics[count] == pytest.approx(2 * first, abs=0.01) and first > 9


def test_a_frozen_twin_of_an_absorbed_wrapper_is_switched_off_with_its_clip():
    env = changed(frozen(), lambda x: np.clip(x, -10, 10))
    normalising.absorb(env, [OBSERVATION])
    assert_array_equal(env.reset(seed=1)[0], celsius().reset(seed=1)[0])
    normalising.absorb(env, [])
    assert abs(env.reset(seed=1)[0]) < 1 and env.observation(np.float32([1e6])) == 10


def test_a_stored_run_brings_back_its_statistics_and_its_exact_arguments(capsys):
    folder = shutil.copytree(ROOT / "tests/stored/wrapped-format2", "run")
    agent = tfddpg.train("ddpg", steps=70, dir=folder)
    assert "did not repeat" not in capsys.readouterr().err
    assert agent.wrapper_statistics["NormalizeObservation/obs_rms/count"] == pytest.approx(
        71, abs=0.01
    )
    assert type(agent.config.env_kwargs["g"]) is np.float32
    assert name_and_arguments(agent.config.wrappers[1])[1] == {"shape": (3, 1)}
    with pytest.raises(tfddpg.InputError, match="env_kwargs"):
        tfddpg.train("ddpg", steps=80, dir=folder, config={"env_kwargs": {"g": 3.5}})

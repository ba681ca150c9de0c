"""The score that is reported is the score that ships."""

from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import in_tiers
from tests.helpers import NO_UPDATES, curves, untrained_run
from tfddpg import testing
from tfddpg.run import signals
from tfddpg.run.export.formats import runtime_of
from tfddpg.run.trained import TrainedAgent
from tfddpg.testing.loops import returns_of
from tfddpg.testing.probes import Side, Walk
from tfddpg.testing.runs import differences
from tfddpg.testing.runs import train_briefly as train

FORMATS = "savedmodel", "onnx", "litert"


@pytest.mark.parametrize("algorithm", in_tiers("sac", "ppo dqn mappo selfplay alphazero"))
def test_eval_predict_record_and_every_export_agree(algorithm):
    testing.check_one_score(algorithm, FORMATS[:1] if algorithm == "muzero" else FORMATS)


@pytest.mark.extended
def test_they_agree_where_actions_are_drawn_or_the_network_plays_alone():
    testing.check_one_score("mappo", FORMATS, eval_deterministic=False)
    testing.check_one_score("muzero", ["onnx"], eval_simulations=0)


def test_the_check_notices_a_predict_that_acts_otherwise(monkeypatch):
    predict = TrainedAgent.predict
    monkeypatch.setattr(
        TrainedAgent, "predict", lambda *given: predict(*given, deterministic=False)
    )
    with pytest.raises(AssertionError, match="A loop over predict scores"):
        testing.check_one_score("ddpg", [], **NO_UPDATES)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("discrete", [True, False])
def test_a_policy_that_draws_does_so_in_predict_and_in_exports(kind, discrete, tmp_path):
    one = partial(Walk, discrete)
    settings = {"eval_deterministic": False, "log_std_init": -2, "net_arch": [4]}
    untrained_run("mappo", partial(Side, one, one), settings, "run")
    tfddpg.export(
        "run", kind, "file", policy="player_0", batch_size=2000 if kind == "litert" else None
    )
    seen = np.zeros((2000, 1), np.float32)
    given = {"observation": seen} | ({"action_mask": np.ones((2000, 2), bool)} if discrete else {})
    run, agent = runtime_of(kind, tmp_path / "file"), tfddpg.load("run")
    got = run(given)
    mean = got["probabilities"][0, 1] if discrete else got["mean"][0, 0]
    spread = (mean * (1 - mean)) ** 0.5 if discrete else got["std"][0, 0]
    for actions in got["action"], agent.predict({"player_0": seen})[0]["player_0"]:
        assert (actions.mean(), actions.std()) == pytest.approx(
            (mean, spread), abs=0.12 * float(spread)
        )
    assert not np.array_equal(run(given)["action"], got["action"])
    likeliest = agent.predict({"player_0": seen}, deterministic=True)[0]["player_0"]
    assert (
        got["likeliest_action"] == pytest.approx(likeliest, abs=1e-6) and not likeliest.std() > 1e-6
    )


def normalised():
    inner = gym.wrappers.NormalizeReward(gym.make("CartPole-v1", max_episode_steps=12))
    return gym.wrappers.ClipReward(inner, -5, 5)


def test_rewards_are_reported_from_beneath_the_users_normaliser():
    episodes = []
    agent = train(normalised, "run", 60, "dqn", lambda p: episodes.extend(p.episodes), **NO_UPDATES)
    assert episodes and all(x.reward == x.length for x in episodes)
    result = tfddpg.evaluate("run", normalised, episodes=3)
    assert result.returns == result.lengths == returns_of(agent, agent.predict, result.seeds)


@pytest.mark.parametrize("env", ["TFPendulum-v0", "TFSpread-v0"])
def test_a_task_in_tensorflow_plays_the_same_episodes_from_python(env):
    algorithm = "maddpg" if "Spread" in env else "ddpg"
    agent = train(env, "run", 2, algorithm, num_envs=1, max_episode_steps=6, **NO_UPDATES)
    result = tfddpg.evaluate("run", episodes=3)
    assert returns_of(agent, agent.predict, result.seeds) == pytest.approx(result.returns, 1e-4)
    assert len(set(result.returns)) == 3


def test_a_controller_is_scored_on_the_episodes_of_a_run():
    agent = train(Walk, "run", 2, **NO_UPDATES)
    as_a_function = tfddpg.evaluate(lambda seen: agent.predict(seen)[0], Walk, episodes=3)
    assert as_a_function.returns == tfddpg.evaluate(agent, Walk, episodes=3).returns
    by_chance = tfddpg.evaluate("random", Walk, episodes=3).returns
    assert by_chance == tfddpg.record("random", "log", Walk, episodes=3).returns
    still = tfddpg.evaluate(lambda seen, name: np.zeros(1), Side, episodes=2)
    assert still.agent_returns.keys() == {"player_0", "player_1"}
    with pytest.raises(tfddpg.InputError, match="a function"):
        tfddpg.evaluate(3, Walk)


def test_a_run_that_the_clock_stops_is_scored_and_still_resumes_exactly(capsys, monkeypatch):
    def time_is_up(progress):
        if progress.time_step == 30:
            monkeypatch.setattr(signals, "time", SimpleNamespace(monotonic=lambda: 1e99))

    config = {"eval_every": 50, "eval_episodes": 2, "net_arch": [4], **NO_UPDATES}
    tfddpg.train(
        "ddpg", Walk, steps=100, dir="stopped", config=config, minutes=9, callback=time_is_up
    )
    ((step, score),) = curves("stopped")["eval/mean_return"]
    assert step == 30 and f"Evaluation return: {score:.4g}" in capsys.readouterr().out
    assert tfddpg.load("stopped", "best").time_step == 30
    for folder in "stopped", "whole":
        tfddpg.train("ddpg", Walk, steps=100, dir=folder, config=config)
    assert not differences("stopped", "whole")
    assert curves("stopped")["eval/mean_return"] == curves("whole")["eval/mean_return"]

"""`cost_limit` holds a cost under its limit, in any units and with every kind of learner."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.conformance.suite import BY_HAND
from tests.helpers import curves, differences, train
from tests.safety_probes import CompiledThrottle, SixValues, Throttle, half
from tfddpg.ops import multiplier
from tfddpg.runtime.backend import tf
from tfddpg.testing.probes import Side

extended = pytest.mark.extended
TEAM = partial(Side, Throttle, Throttle)
QUIET = {"ppo": {"log_std_init": -1.5}, "mappo": {"log_std_init": -1.5}}


@pytest.mark.parametrize(
    ("algorithm", "env", "steps", "pay", "dear"),
    [
        ("ppo", CompiledThrottle, 60_000, 1, 1),
        pytest.param("sac", partial(Throttle, 1e-5, 1e6), 12_000, 1e-5, 1e6, marks=extended),
        pytest.param("td3", partial(SixValues, 1e4, 1e-4), 12_000, 1e4, 1e-4, marks=extended),
        pytest.param("ddpg", CompiledThrottle, 12_000, 1, 1, marks=extended),
        pytest.param("mappo", TEAM, 20_000, 1, 1, marks=extended),
    ],
)
def test_the_policy_earns_what_the_limit_allows(algorithm, env, steps, pay, dear):
    """The limit allows an action of 0.6, and training aims at 0.46. Without it, the best is 1."""
    settings = QUIET.get(algorithm, {"tau": 0.05}) | {"normalize_rewards": pay != 1}
    settings |= {"weight_averaging": 0.2, "learning_rate": 1e-3, "gamma": 0.5}
    agent = train(env, "run", steps, algorithm, cost_limit=3.6 * dear, **settings)
    result = tfddpg.evaluate(agent, env, episodes=2)
    assert result.measures["cost"].mean <= 3.6 * dear and result.mean_return >= 3.5 * pay


def test_the_controller_follows_its_formula():
    """Two episodes cost 3 and 9, and the aim is 3, so the error is 1."""
    own = multiplier.Multiplier(3 / multiplier.AIM, envs=2)
    first = tf.constant([[True, True], [False, False], [True, True]])
    own.update(tf.constant([[1.0, 4], [2, 5], [7, 7]]), first, tf.ones_like(first), 500)
    integral = 500 / (30 * 50)
    assert own.variables["cost"].numpy() == pytest.approx(6)
    assert own.price.numpy() == pytest.approx(0.1 * np.expm1(integral + 0.25 + 0.25), 1e-5)
    assert own.variables["total"].numpy().tolist() == [7, 7]


@pytest.mark.parametrize("algorithm", ["ppo", pytest.param("sac", marks=BY_HAND)])
def test_a_run_with_two_limits_resumes_exactly(algorithm):
    settings = {"cost_limit": {"cost": 1, "step": 50}, "num_envs": 2, "action_repeat": 3}
    train(Throttle, "unbroken", 300, algorithm, **settings)
    for steps in 140, 300:
        train(Throttle, "broken", steps, algorithm, **settings)
    assert not differences("unbroken", "broken")
    points = curves("broken")
    assert points["limit/step/cost"][-1][1] == pytest.approx(55)  # 1 + 2 + ... + 10
    assert {value for _, value in points["info_total/step"]} == {55}
    assert points["limit/step/price"][-1][1] > 0


@pytest.mark.parametrize("env", [Throttle, SixValues, CompiledThrottle, TEAM])
@pytest.mark.parametrize("repeat", [1, 3])
def test_a_total_counts_every_step_of_the_task(env, repeat):
    result = tfddpg.evaluate(half, env, episodes=3, info="cost", config={"action_repeat": repeat})
    assert result.measures["cost"] == ([2.5] * 3, 0.25)


def test_only_a_policy_that_keeps_the_limit_is_the_best(capfd):
    evaluated = {"eval_every": 20, "eval_episodes": 1, "learning_starts": 1000}
    train(Throttle, "never", 40, cost_limit=1, **evaluated)  # the untrained policy costs 2.5
    assert "no policy of this run has kept cost_limit" in capfd.readouterr().err
    with pytest.raises(tfddpg.InputError, match="within any cost_limit"):
        tfddpg.load("never", "best")
    train(Throttle, "kept", 40, cost_limit=3, **evaluated)
    assert tfddpg.load("kept", "best").time_step == 40


@pytest.mark.parametrize(
    ("env", "limit", "said"),
    [
        (Throttle, {"heat": 1}, r"info\['heat'\] .* missing"),
        (CompiledThrottle, {"heat": 1}, r"info\['heat'\] .* missing"),
        (partial(Throttle, 1, -1.0), 1, "but it is -"),
        (partial(Throttle, 1, np.inf), 1, "but it is inf"),
        (partial(Throttle, 1, np.nan), 1, "no number"),
    ],
)
def test_a_cost_that_is_missing_negative_or_not_finite_stops_the_run(env, limit, said):
    with pytest.raises(tfddpg.RunError, match=said):
        train(env, "run", 20, cost_limit=limit)


@pytest.mark.parametrize(
    ("algorithm", "settings", "said"),
    [
        ("sac", {"cost_limit": -1}, "greater than or equal to 0"),
        ("sac", {"cost_limit": True}, "cost_limit"),
        ("sac", {"cost_limit": 1, "dataset": "log.csv"}, "a run with dataset does not keep"),
        ("selfplay", {"cost_limit": 1}, "a run with learner does not keep"),
        ("muzero", {"cost_limit": 1}, "Unknown setting 'cost_limit'"),
    ],
)
def test_a_limit_that_could_not_be_kept_is_refused(algorithm, settings, said):
    with pytest.raises(tfddpg.InputError, match=said):
        tfddpg.train(algorithm, Throttle, config=settings)


def test_six_values_pass_through_a_time_limit():
    result = tfddpg.evaluate(
        half, SixValues, episodes=1, info="cost", config={"max_episode_steps": 4}
    )
    assert result.measures["cost"].totals == [1]


@extended
def test_an_agent_that_is_cut_off_early_does_not_split_its_teams_episode():
    team = partial(Side, Throttle, lambda: gym.wrappers.TimeLimit(Throttle(), 4))
    train(team, "run", 60, "maddpg", cost_limit={"step": 1})
    assert curves("run")["limit/step/cost"][-1][1] == pytest.approx(55)


@extended
def test_a_trial_that_breaks_the_limit_cannot_win(command):
    status, _, errors = command(
        *("tune", "ddpg", "--env", "tests.safety_probes:Throttle", "--steps", 20, "--trials", 1),
        *("--jobs", 1, "--set", "cost_limit=1", "--set", "net_arch=4"),
    )
    assert status == 1 and "trial 0 breaks cost_limit" in errors

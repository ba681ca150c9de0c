"""Gymnasium environments with an entry for each agent, and the defaults for a team's task."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tfddpg
from tests.helpers import ROOT, differences, train
from tests.team_probes import Matrix
from tfddpg import InputError
from tfddpg.run import resolver

FORAGING = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
QUIET = {"progress": False, "eval_every": 0, "net_arch": [8]}


def dilemma(actions):
    """Giving costs the giver 1, and brings the other 3."""
    return np.array([3 * actions[1] - actions[0], 3 * actions[0] - actions[1]])


@pytest.mark.parametrize(("team_reward", "gives", "each"), [("own", 0, 0), ("sum", 1, 2)])
def test_agents_give_only_if_they_learn_from_the_teams_sum(team_reward, gives, each):
    env = partial(Matrix, pay=dilemma)
    agent = train(env, "run", 600, "mappo", team_reward=team_reward)
    seen, _ = env().reset()
    assert agent.predict(seen)[0] == (gives, gives)
    assert tfddpg.evaluate(agent, env).agent_returns == {"agent_0": each, "agent_1": each}


class Unlike(Matrix):
    """Plain lists of spaces, of which the first and the last are alike. Each is paid its number."""

    def __init__(self):
        self.action_space = [spaces.Discrete(2, start=10 * (n % 2)) for n in range(3)]
        self.observation_space = [spaces.Box(-1, 1, (1 + n % 2,)) for n in range(3)]

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return [np.zeros(space.shape, np.float32) for space in self.observation_space], {}

    def step(self, actions):
        assert all(a in space for a, space in zip(actions, self.action_space, strict=True))
        t, seen = self.t + 1, self.reset()[0]
        self.t = t
        return seen, [0, 1, 2 * (t == 1)], [t == 3, t == 3, True], False, {"t": t}


def test_agents_keep_their_order_their_rewards_and_their_own_ends():
    agent = train(Unlike, "run", 40, "mappo")
    result = tfddpg.evaluate(agent, Unlike, info="t")
    assert result.agent_returns == {"agent_0": 0, "agent_1": 3, "agent_2": 2}
    assert (result.mean_length, result.info) == (3, {"t": 2})
    seen = Unlike().reset()[0]
    actions, _ = tfddpg.load("run").predict([np.stack([x] * 5) for x in seen])
    assert [x.shape for x in actions] == [(5,)] * 3 and [x[0] // 10 for x in actions] == [0, 1, 0]
    with pytest.raises(InputError, match="an entry for each of the 3 agents"):
        agent.predict(seen[:2])


@pytest.mark.parametrize(
    ("algorithm", "env", "message"),
    [
        ("ppo", FORAGING, "multi-agent environment.*Use mappo or maddpg, or .* qmix"),
        ("dqn", Unlike, "multi-agent environment"),
        ("mappo", partial(Matrix, actions=[spaces.Discrete(2)] * 3), "has 2 and 3.*equally long"),
        ("qmix", partial(Matrix, pay=lambda _: [1, 2, 3]), "one value for the whole team, or .* 2"),
        ("maddpg", partial(Matrix, pay=lambda _: {"a": 1}), "one value for the whole team"),
        ("mappo", partial(Matrix, pay=lambda _: [[1, 2], [3, 4]]), "reward should be one number"),
    ],
)
def test_bad_tuples_are_refused_before_training(algorithm, env, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(env, "run", 100, algorithm)
    assert not list(tmp_path.iterdir())


def test_one_reward_for_tuples_suits_a_single_agent_and_a_team():
    env = partial(Matrix, pay=lambda actions: 1.5)
    for algorithm in ("ppo", "vdn"):
        assert tfddpg.evaluate(train(env, algorithm, 40, algorithm), env).mean_return == 1.5


@pytest.mark.parametrize("env", [FORAGING, f"{ROOT}/tests/team_probes.py:Matrix"])
def test_check_recognises_a_team(env, command):
    status, said, _ = command("check", "--env", env)
    fitting = [line.split()[2] for line in said.splitlines() if line.startswith("  tfddpg train")]
    assert status == 0 and fitting[:4] == ["maddpg", "mappo", "qmix", "vdn"]
    assert env == FORAGING or "selfplay" not in fitting  # both are always paid alike


def test_a_task_is_copied_only_if_it_is_given_by_its_id(monkeypatch, capsys):
    monkeypatch.setattr(resolver, "core_count", lambda: 2)
    gym.register("Matrix-v0", Matrix)
    config = QUIET | {"gradient_steps": 0}
    by_id = tfddpg.train("vdn", "Matrix-v0", steps=1, dir="a", config=config).config
    assert "stepping 32 copies of Matrix-v0" in capsys.readouterr().err
    own = tfddpg.train("vdn", Matrix, steps=1, dir="b", config=config).config
    fast = tfddpg.train("vdn", Matrix, steps=1, dir="c", config=config | {"preset": "fast"}).config
    shapes = [(each.num_envs, each.subprocesses + each.step_in_main) for each in (by_id, own, fast)]
    assert shapes == [(32, 2), (1, 0), (32, 2)] and own.round_size == by_id.round_size
    assert by_id.subprocesses == 1
    del gym.registry["Matrix-v0"]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("algorithm", "env"),
    [("mappo", FORAGING), pytest.param("qmix", "rware-tiny-2ag-v2", marks=pytest.mark.exhaustive)],
)
def test_the_fields_tasks_train_by_id_and_resume_on_any_number_of_cores(algorithm, env, command):
    settings = {"num_envs": 2, "exploration_steps": 50} if algorithm == "qmix" else {"num_envs": 2}
    train(env, "whole", 400, algorithm, subprocesses=0, **settings)
    train(env, "broken", 200, algorithm, subprocesses=1, step_in_main=True, **settings)
    agent = train(None, "broken", 400, algorithm, **settings)
    assert not differences("whole", "broken")
    real = gym.make(env, disable_env_checker=True)
    actions, _ = agent.predict(real.reset(seed=0)[0])
    assert actions in real.action_space and len(real.step(actions)[1]) == 2
    _, said, _ = command("eval", "broken", "--json", "--episodes", 1)
    assert list(json.loads(said)["agent_returns"]) == ["agent_0", "agent_1"]

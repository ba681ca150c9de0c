"""Values, probabilities, `tfddpg.evaluate` and `tfddpg.report`."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.helpers import PROBES, train, untrained_run
from tests.probes import Choice, Doors, Spaces, Walk
from tests.team_probes import Secret, Side
from tfddpg import InputError


class Loud(Choice):
    """The action is from 0 to 10, and Q(s, a) = 20 s (a - 5)."""

    def __init__(self):
        super().__init__()
        self.action_space = spaces.Box(0, 10, (1,))

    def move(self, action):
        return 20 * self.x * (action - 5), True, False


def test_q_values_take_and_give_the_tasks_own_units_after_loading_too():
    settings = {
        "normalize_rewards": True,
        "noise_sigma": 1.0,
        "eval_every": 1500,
        "eval_episodes": 1,
    }
    agent = train(Loud, "run", 1500, **settings)
    seen, actions = [[1.0], [1.0], [-1.0]], [[8.0], [1.0], [8.0]]
    found = agent.q_values(seen, actions)
    assert_allclose(found, [60, -80, -60], atol=8)
    assert agent.values([1.0]) == pytest.approx(100, abs=8)
    assert agent.q_values([1.0], agent.predict([1.0])[0]) == pytest.approx(
        agent.values([1.0]), abs=0.01
    )
    for which in ("last", "best"):
        assert_allclose(tfddpg.load("run", which).q_values(seen, actions), found, rtol=1e-6)
    with pytest.raises(InputError, match="needs an action"):
        agent.q_values([1.0])
    with pytest.raises(InputError, match=r"action should have shape \(1,\)"):
        agent.q_values([1.0], [1.0, 2.0])
    with pytest.raises(InputError, match="draws discrete actions"):
        agent.action_probabilities([1.0])


@pytest.mark.parametrize("algorithm", ["sac", pytest.param("muzero", marks=pytest.mark.extended)])
def test_a_discrete_action_has_a_value_for_each_option(algorithm):
    steps = 1500 if algorithm == "sac" else 3000  # a search seldom takes the worse action
    agent = train(partial(Choice, True), "run", steps, algorithm, gamma=0.5)
    assert_allclose(agent.q_values([[-1.0], [1.0]]), [[1, -1], [-1, 1]], atol=0.2)
    assert agent.q_values([1.0], 0) == pytest.approx(agent.q_values([1.0])[0], abs=1e-5)
    assert agent.action_probabilities([1.0])[1] > 0.9
    if algorithm == "sac":  # whose value is that of its best legal action
        assert agent.values([1.0], action_masks=[1, 0]) == pytest.approx(-1, abs=0.2)


@pytest.mark.extended
def test_a_teams_q_values_follow_each_agents_own_action():
    agent = train(partial(Side, Choice, Choice), "run", 1500, "maddpg", noise_sigma=1.0)
    seen = {"player_0": [1.0], "player_1": [-1.0]}
    found = agent.q_values(seen, {"player_0": [0.5], "player_1": [0.8]})
    assert found == pytest.approx({"player_0": 0.5, "player_1": -0.8}, abs=0.1)
    with pytest.raises(InputError, match="lacks that of player_1"):
        agent.q_values(seen, {"player_0": [0.5]})


def test_probabilities_are_those_that_actions_are_drawn_with_under_a_mask():
    untrained_run(
        "ppo", lambda: Spaces(action=spaces.MultiDiscrete([3, 2])), {"ortho_init": False}, "run"
    )
    agent, mask = tfddpg.load("run"), [1, 0, 1, 1, 1]
    chances = agent.action_probabilities([1.0, -1.0], action_masks=mask)
    many = np.tile([1.0, -1.0], (6000, 1))
    drawn, _ = agent.predict(many, deterministic=False, action_masks=np.tile(mask, (6000, 1)))
    shares = [
        np.mean(drawn[:, part] == x) for part, count in enumerate([3, 2]) for x in range(count)
    ]
    assert chances[1] == 0 and abs(chances - [0.5, 0, 0.5, 0.5, 0.5]).max() > 0.03
    assert_allclose(chances, shares, atol=0.02)
    with pytest.raises(InputError, match="lacks them"):
        agent.values([0.0, 0.0])


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "selfplay"])
def test_a_teams_probabilities_come_by_agent(algorithm):
    agent = train(
        partial(Side, Doors, Doors),
        "run",
        1,
        algorithm,
        **{"learning_starts": 99} if algorithm == "maddpg" else {"n_epochs": 1},
    )
    masks = {"player_0": [1, 0, 0, 0], "player_1": [0, 1, 0, 1]}
    found = agent.action_probabilities(dict.fromkeys(masks, 0), action_masks=masks)
    assert_allclose(
        [found["player_0"], found["player_1"]], [[1, 0, 0, 0], [0, 0.5, 0, 0.5]], atol=0.1
    )


def test_what_an_agent_cannot_value_is_refused():
    with pytest.raises(InputError, match=r"PPO has no q_values\. Use values"):
        train(Walk, "plain", 10, "ppo").q_values([0.0], [0.0])
    with pytest.raises(InputError, match="critic is recurrent"):
        train(Walk, "recurrent", 10, "ppo", recurrent=True, gru_size=2).values([0.0])


def test_critics_that_see_a_state_ask_for_it():
    agent = train(partial(Secret, "state"), "run", 1, "maddpg")
    seen = dict.fromkeys(agent.policy.spec.players, (0.0,))
    with pytest.raises(InputError, match="global_state"):
        agent.values(seen)
    assert agent.values(seen, global_state=[0.0]) != agent.values(seen, global_state=[1.0])


def test_evaluate_gives_what_the_command_prints_for_a_folder_or_an_agent(run, command):
    said = json.loads(command("eval", run, "--env", f"{PROBES}:Walk", "--json", "--info", "t")[1])
    env = Walk()
    env.close = lambda: pytest.fail("the caller's environment was closed")
    for given in (run, tfddpg.load(run)):
        result = tfddpg.evaluate(given, env, info="t")
        assert (result.mean_return, result.time_step) == (said["mean_return"], 300)
        assert result.info == said["info"] and len(result.returns) == 10
    assert tfddpg.evaluate(run, Walk, seed=1).returns != result.returns
    assert tfddpg.evaluate(run, Walk, episodes=2, config={"max_episode_steps": 1}).lengths == [1, 1]
    with pytest.raises(InputError, match="episodes should be a whole number from 1"):
        tfddpg.evaluate(run, Walk, episodes=0)


def test_report_gives_the_tables_that_it_writes(run):
    found = tfddpg.report(run, Path("page.html"), csv="tables")
    assert {f"{name}.csv" for name, rows in found.tables.items() if rows} == {
        path.name for path in Path("tables").iterdir()
    }
    assert found.tables and "<html" in Path("page.html").read_text()

"""The battlefield against a second implementation, and the small games against OpenSpiel."""

import runpy

import numpy as np
import pyspiel
import pytest
from numpy.testing import assert_allclose
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability

from tests.helpers import ROOT, made
from tfddpg import SimpleBattlefieldEnv_Asym, SimpleBattlefieldEnv_Sym
from tfddpg.envs.tasks import kuhn
from tfddpg.envs.tasks.battlefield.env import Battlefield
from tfddpg.envs.tasks.battlefield.rules import Scenario
from tfddpg.envs.tasks.matrix_games import ROCK_PAPER_SCISSORS, MatrixGame
from tfddpg.ops.keys import Key
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.opponents import OpponentContext, Opponents
from tfddpg.runtime.backend import tf

Battle = runpy.run_path(str(ROOT / "benchmarks/tasks/battlefield_numpy.py"))["Battle"]


@pytest.mark.parametrize("kind", [SimpleBattlefieldEnv_Sym, SimpleBattlefieldEnv_Asym])
def test_the_battlefield_follows_its_rules_step_by_step(kind):
    rules = {"atk_num": 4, "def_unit_range": 0.3, "def_unit_speed": 0.02, "atk_unit_power": 0.4}
    rules |= {"depth": 1.6, "width": 0.4, "timelimit": 40, "def_unit_hp": 0.7, "def_line": 0.2}
    symmetric, rng, events = kind is SimpleBattlefieldEnv_Sym, np.random.default_rng(0), set()
    env = kind({"fn": lambda: ("s", rules)})
    env.np_random = rng
    for episode in range(30):
        rules |= {
            "def_unit_power": 0.6 * (episode % 2),
            "atk_unit_range": 0.4 - 0.3 * (episode % 2),
        }
        battle = Battle(symmetric, **rules)
        seen, dones, last = env.reset(), {}, dict.fromkeys(battle.agents, (0, 0))
        assert all(seen[f"atk{i}"][0] >= 1.5 / 1.6 for i in range(4))
        while not dones.get("__all__"):
            units = np.stack([env._state[name][0] for name in ("x", "y", "health")], axis=1)
            battle.units = dict(zip(battle.agents, units.tolist(), strict=True))
            for agent, observation in seen.items():
                assert_allclose(observation, battle.observe(agent), atol=1e-6)
            actions = {a: rng.normal([-(episode % 3), 0]) for a in seen if rng.random() < 0.8}
            last |= actions
            (seen, rewards, dones, infos), (expected, over) = env.step(actions), battle.step(last)
            assert rewards == pytest.approx(expected, abs=1e-6)
            assert set(seen) == {agent for agent, unit in battle.units.items() if unit[2] > 0}
            assert dones["__all__"] == (over or "TIMELIMIT" in env.log()["events"])
            events |= {name for name, value in env.log()["events"].items() if value}
        assert any(info["TimeLimit.truncated"] for info in infos.values()) != over
    common = {"ATK_KILLED", "DEF_KILLED", "TIME_ELAPSE", "ATK_EXTINCT", "DEF_EXTINCT", "TIMELIMIT"}
    assert events == common | ({"ATK_APPROACH", "ATK_BREACH"} if not symmetric else set())
    assert env.render().shape == (120, 480, 3)


def test_a_living_unit_pays_for_the_distance_to_its_nearest_living_enemy():
    game = Battlefield(Scenario(distance_cost=0.1), symmetric=True)
    state = game.reset(Key.of(0, "test", np.arange(1))) | {
        "x": tf.constant([[2.0, 1.4, 0.9, 0.0, 1.0, 1.9]]),
        "y": tf.constant([[0.0, 0.3, 0.5, 0.0, 0.0, 0.5]]),
        "health": tf.constant([[1.0, 1, 0, 1, 1, 0]]),
    }
    reward = game.step(state, tf.zeros([1, 6, 2]), None)[1]
    distances = np.array([1, 0.5, 0, np.hypot(1.4, 0.3), 0.5, 0])
    assert_allclose(reward[0], -0.1 * distances / 2 - 0.5 / 500, atol=1e-6)
    paid, free = (
        Battlefield(Scenario(), symmetric=False).step(
            state | {"numbers": state["numbers"] | {"distance_cost": tf.constant([[cost]])}},
            tf.zeros([1, 6, 2]),
            None,
        )[1][0]
        for cost in (0.1, 0.0)
    )
    assert_allclose(free - paid, 0.1 * distances / 2 * [0, 0, 0, 1, 1, 1], atol=1e-6)


class Plays:
    """A policy that is a `Player`."""

    def __init__(self, env, choose):
        self.spec, self.choose = env.spec, choose

    def observe(self, observations, previous):
        return observations.views["group0"].observation[""]

    def initial_memory(self, size):
        return {}

    def act(self, seen, memory, tick, mode):
        from tfddpg.core.records import PolicyOutput

        return PolicyOutput({"group0": {"": self.choose(seen)}}, {}, {})


def test_the_script_beats_random_play_equally_from_both_sides_and_outcomes_decide():
    env = made("BattlefieldSym-v0")
    foes = Opponents("random", OpponentContext(env, {a: a[:3] for a in env.spec.players}, 0))
    evaluator = Evaluator([env], 200, 0, 500, opponents=foes)
    sides = evaluator.run(Plays(env, env.env.inner.scripted)).outcomes
    assert min(side["wins"] for side in sides.values()) > 70
    corner = evaluator.run(Plays(env, lambda seen: np.ones((*seen.shape[:2], 2), np.float32)))
    assert corner.by_opponent["random"]["draws"] > 150


def test_kuhn_poker_pays_as_openspiel_does_in_every_game():
    env, game, played = kuhn.env(), pyspiel.load_game("kuhn_poker"), set()
    for seed in range(150):
        env.reset(seed=seed)
        state, rng = game.new_initial_state(), np.random.default_rng(seed)
        for agent in env.agents:
            state.apply_action(int(env.observe(agent).argmax()) // 4)
        while not state.is_terminal():
            assert env.agent_selection == f"player_{state.current_player()}"
            assert situation(state) == env.observe(env.agent_selection).argmax()
            state.apply_action(action := int(rng.integers(2)))
            env.step(action)
        assert all(env.terminations.values()) and list(env.rewards.values()) == state.returns()
        played.add(str(state))
    assert len(played) > 27  # of 30


def situation(state):
    text = state.information_state_string()
    return 4 * int(text[0]) + kuhn.HISTORIES.index(text[1:])


def test_exploitability_is_openspiels_for_strategies_and_for_their_mixtures():
    from open_spiel.python.algorithms.policy_aggregator import PolicyAggregator

    game, rng = pyspiel.load_game("kuhn_poker"), np.random.default_rng(0)
    ours, uniform = kuhn.KuhnPoker().exploitability, np.full((1, 2, 12, 2), 0.5)
    assert ours(uniform, np.ones((2, 1))) == pytest.approx(11 / 24)
    tables, weights = rng.dirichlet([0.5, 0.5], (3, 2, 12)), rng.dirichlet([1] * 3, 2)
    policies = [spiel_policy.TabularPolicy(game) for _ in tables]
    for policy, table in zip(policies, tables, strict=True):
        policy.action_probability_array[:] = [
            table[s.current_player(), situation(s)] for s in policy.states
        ]
    mixture = PolicyAggregator(game).aggregate([0, 1], [policies] * 2, weights.tolist())
    assert ours(tables, weights) == pytest.approx(exploitability.exploitability(game, mixture))

    table = np.array(ROCK_PAPER_SCISSORS, float)
    game = pyspiel.convert_to_turn_based(pyspiel.create_matrix_game(table, -table))
    ours, policy = MatrixGame(table).exploitability, spiel_policy.TabularPolicy(game)
    policy.action_probability_array[:] = play = rng.dirichlet([1] * 3, 2)
    theirs = exploitability.nash_conv(game, policy) / 2
    assert ours(play[None, :, None], np.ones((2, 1))) == pytest.approx(theirs)
    assert ours(np.tile([0.25, 0.5, 0.25], (1, 2, 1, 1)), np.ones((2, 1))) == 0

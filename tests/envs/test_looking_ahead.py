"""Copies of games, the survey before a run, and the players that need only the rules."""

import random
import threading
from functools import cache

import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test
from pettingzoo.utils.wrappers import BaseWrapper, OrderEnforcingWrapper

import tfddpg
from examples.dots_and_boxes import DotsAndBoxes
from tests import games
from tests.conformance.suite import BY_HAND
from tests.helpers import made
from tfddpg import InputError
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.envs.games.boards import board_of
from tfddpg.envs.games.lookahead import minimax_moves, tree_search_move
from tfddpg.envs.games.python_games import PythonGames
from tfddpg.envs.games.survey import Survey
from tfddpg.envs.games.symmetries import symmetries_of
from tfddpg.envs.integrations.openspiel import OpenSpielGame
from tfddpg.envs.tasks.boards.rules import CONNECT_FOUR, Minimax

FOUR, TIC = "classic/connect_four-v3", "classic/tictactoe-v3"


def begun(game, seed=0, **state):
    """An environment after a reset, and a function that copies its game."""
    env = made(game)
    env.env.reset(seed=seed)
    vars(env.unwrapped).update(state)
    return env, lambda dice=0: PythonGames([env]).at(0, dice)


def test_a_copy_of_pettingzoos_game_keeps_its_stones_and_leaves_the_game_alone():
    env, copy = begun(FOUR)
    for column in (0, 1, 0, 1, 0, 1):
        env.env.step(column)
    before, position = env.env.last()[0]["observation"], copy()
    assert position.view().observation["observation"].tolist() == before.tolist()
    blocked = position.copy()
    assert not blocked.play(1).stops and blocked.view().seat == 1
    won = position.play(0)
    assert (won.reward.tolist(), won.ended, won.by_chance) == ([1, -1], True, False)
    assert env.env.last()[0]["observation"].tolist() == before.tolist()


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
def test_copies_throw_dice_of_their_own_and_cannot_foresee_the_games(kind):
    class Coin(games.Gamble):
        def move(self, action):
            return self.won_by(int(self.rng.random() < 0.5) if action else 0)

    env, copy = begun(Coin, rng=kind(0))
    position = copy(7)
    throws = [position.copy().play(1) for _ in range(200)]
    assert abs(np.mean([moved.reward[0] for moved in throws])) < 0.25
    assert all(moved.by_chance for moved in throws) and not position.copy().play(0).by_chance
    again = copy(7)
    assert [again.copy().play(1).reward[0] for _ in range(20)] == [m.reward[0] for m in throws[:20]]
    assert env.env.rng.random() == kind(0).random()


@pytest.mark.parametrize(
    ("game", "facts"),
    [
        (games.Pile, (True, False, False, False)),
        (games.Again, (True, False, True, False)),
        (games.Three, (True, False, False, False)),
        (games.Together, (False, True, False, False)),
        (games.Secret, (True, False, False, True)),
        ("openspiel/pig", (True, False, True, False)),
        ("openspiel/kuhn_poker", (True, False, False, True)),
        ("openspiel/tiny_hanabi", (False, True, False, True)),
    ],
)
def test_random_play_tells_what_kind_of_game_it_is(game, facts):
    assert Survey(made(game)).facts() == (*facts, True, False)


class Locked(games.Pile):
    def move(self, action):
        self.lock = threading.Lock()
        return super().move(action)


class OnTheClass(games.InARow):
    def begin(self):
        OnTheClass.stones = np.zeros((2, 5, 5), bool)


class Shallow(games.InARow):
    def __deepcopy__(self, memo):
        twin = object.__new__(Shallow)
        vars(twin).update(vars(self))
        return twin


class GlobalDice(games.Gamble):
    def move(self, action):
        return self.won_by(np.random.randint(2))


def mirrored(moves):
    class Mirrored(games.InARow):
        def symmetries(self):
            return [(lambda seen: seen.reshape(2, 5, 5)[..., ::-1].ravel(), moves)]

    return Mirrored


class Lopsided(mirrored(np.arange(25).reshape(5, 5)[:, ::-1].ravel())):
    def move(self, action):
        return super().move(action) or (self.won_by(0) if action == 0 else None)


class Negated(games.InARow):
    def symmetries(self):
        return [(np.negative, range(25))]


@pytest.mark.parametrize(
    ("game", "said"),
    [
        (Locked, r"cannot be copied after the moves \[\d\].*lock"),
        (OnTheClass, r"not independent: at the start, the move \d+"),
        (Shallow, r"not independent: at the start, the move \d+"),
        (GlobalDice, r"not independent: at the start, the move \d.*self.np_random"),
        (mirrored(range(25)), r"Symmetry 0 of Game does not hold: after the moves \[\d+\]"),
        (Lopsided, r"does not hold: .*the move [04] ends or pays otherwise"),
        (mirrored([0] * 25), "each of the 25 moves, each once"),
        (Negated, "should only rearrange"),
        (games.Secret, "hides information.*Use selfplay"),
        ("classic/leduc_holdem-v4", "hides information.*Use selfplay"),
        ("openspiel/conect_four", "Did you mean connect_four"),
        ("openspiel/goofspiel", "act at the same time"),
    ],
)
def test_a_game_that_a_search_cannot_rely_on_is_refused_with_the_move_that_shows_it(
    game, said, tmp_path
):
    with pytest.raises(tfddpg.InputError, match=said):
        tfddpg.train("alphazero", game, dir="run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("game", "count"), [(FOUR, 1), (TIC, 7), (DotsAndBoxes, 7)])
def test_the_symmetries_of_real_boards_hold(game, count, monkeypatch):
    found = symmetries_of(env := made(game))
    assert len({tuple(each.moves) for each in found}) == count
    monkeypatch.setattr("tfddpg.envs.games.survey.board_of", lambda _: None)
    Survey(env).require_symmetric(found)
    with pytest.raises(tfddpg.InputError, match="does not hold"):
        Survey(env).require_symmetric([found[0]._replace(moves=np.roll(found[0].moves, 1))])


def test_a_wrapped_board_is_not_taken_for_the_built_in_one():
    assert board_of(made(FOUR)) is CONNECT_FOUR
    assert board_of(made(BaseWrapper(made(FOUR).env))) is None


@pytest.mark.parametrize("wrapper", [BaseWrapper, OrderEnforcingWrapper])
def test_a_wrapped_game_in_tensorflow_is_surveyed_but_not_searched(wrapper):
    env = made(wrapper(made("TFTicTacToe-v0").env))
    assert MuZeroConfig().for_task(env)["shared_reward"] is False
    with pytest.raises(tfddpg.InputError, match="cannot follow it through wrappers"):
        Survey(env).require_copies()


def test_symmetries_are_checked_in_a_game_that_cannot_be_copied():
    def locked(kind):
        game = kind()
        game.lock = threading.Lock()
        return made(game)

    mirror = np.arange(25).reshape(5, 5)[:, ::-1].ravel()
    assert MuZeroConfig().for_task(locked(mirrored(mirror)))["hidden_state"] == "observation"
    with pytest.raises(tfddpg.InputError, match="ends or pays otherwise"):
        MuZeroConfig().for_task(locked(Lopsided))


class Unpaid(games.Pile):
    def won_by(self, seat):
        return [0.0] * self.players


@given(st.lists(st.integers(0, 6), max_size=14), st.integers(1, 2))
def test_minimax_on_copies_finds_the_moves_that_minimax_on_bits_does(columns, depth):
    position = begun(FOUR)[1]()
    for column in columns:
        if position.view().legal[column] and not position.copy().play(column).stops:
            position.play(column)
    planes = position.view().observation["observation"]
    assert minimax_moves(position, depth) == Minimax(CONNECT_FOUR, depth).best_moves(planes)


@cache
def wins(pile, move):
    """Whether a move of `Again` wins by force."""
    left = pile - move - 1
    return not left or any(wins(left, m) for m in range(min(2, left))) == (left in (3, 4))


@pytest.mark.parametrize("pile", range(2, 8))
def test_both_players_follow_repeated_turns(pile):
    copy = begun(games.Again, pile=pile)[1]
    best = [move for move in (0, 1) if wins(pile, move)] or [0, 1]
    assert minimax_moves(copy(), 7) == best
    assert tree_search_move(copy(), 150, np.random.default_rng(0)) in best


def test_tree_search_takes_the_mean_over_dice():
    copy, rng = begun(games.Gamble)[1], np.random.default_rng(0)
    assert [tree_search_move(copy(dice), 200, rng) for dice in range(5)] == [0] * 5


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_openspiel_game_is_a_pettingzoo_one_with_openspiels_returns():
    api_test(OpenSpielGame("pig", winscore=10), num_cycles=30)
    env, rng = OpenSpielGame("pig", players=3, winscore=10), np.random.default_rng(0)
    faces = []
    for seed in range(60):
        env.reset(seed=seed)
        totals = dict.fromkeys(env.agents, 0.0)
        for agent in env.agent_iter():
            _, reward, ended, _, info = env.last()
            totals[agent] += reward
            env.step(None if ended else rng.choice(np.flatnonzero(info["action_mask"])))
        again = pyspiel.load_game("pig(players=3,winscore=10)").new_initial_state()
        for each in env.position.full_history():
            faces += [each.action] * again.is_chance_node()
            again.apply_action(each.action)
        assert list(totals.values()) == again.returns()
    assert np.bincount(faces) / len(faces) == pytest.approx([1 / 6] * 6, abs=0.06)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("game", "fit", "said"),
    [
        pytest.param("Again", "muzero alphazero selfplay", "Nothing that", marks=BY_HAND),
        ("Three", "alphazero", "Nothing that would spoil"),
        ("Secret", "muzero selfplay", "hides information from its players. Use selfplay"),
    ],
)
def test_check_lists_the_algorithms_that_train_accepts(game, fit, said, command):
    status, output, _ = command("check", "--env", f"tests.games:{game}")
    commands = [line.split()[2] for line in output.splitlines() if "tfddpg train" in line]
    assert (status, commands) == (0, fit.split()) and said in " ".join(output.split())


@pytest.mark.parametrize("players", [2, 3])
def test_muzero_does_not_guess_the_sides_of_an_unpaid_game(players, capsys):
    game = made(type("Unpaid", (Unpaid,), {"players": players}))
    with pytest.raises(InputError, match="partners or opponents"):
        MuZeroConfig().for_task(game)
    assert MuZeroConfig(shared_reward=True).for_task(game)["shared_reward"]
    tfddpg.MAPPOConfig().for_task(game)
    assert "its players are taken for a team" in capsys.readouterr().err


def test_muzero_takes_a_declared_zero_sum_and_refuses_a_game_of_neither_kind():
    declared = type("Unpaid", (Unpaid,), {"players": 2, "metadata": {"zero_sum": True}})
    assert MuZeroConfig().for_task(made(declared))["shared_reward"] is False
    with pytest.raises(InputError, match="neither equal nor do they cancel out"):
        MuZeroConfig().for_task(made("openspiel/sheriff"))

"""Matches that count what they have shown, and ratings from them."""

from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests import games
from tests.helpers import train
from tfddpg.core.sides import Sides
from tfddpg.experiments.round_robin import ratings
from tfddpg.testing.runs import made


def takes_one(observation, agent):
    return 0


def test_ratings_follow_the_odds_and_their_intervals_hold_the_truth():
    rng, lead, held = np.random.default_rng(0), 400 * np.log10(3), 0
    for seed in range(20):
        points = rng.binomial(2, 0.75, 100)
        rated, low, high = ratings(2, {(0, 1): np.c_[points, [2] * 100]}, seed)
        odds = (points.sum() + 0.5) / (200 - points.sum() + 0.5)
        assert rated == pytest.approx(np.array([200, -200]) * np.log10(odds), abs=0.1)
        held += low[0] < lead / 2 < high[0]
        assert 20 < high[0] - low[0] < 90
    assert held >= 17
    _, low, high = ratings(2, {(0, 1): np.array([[2.0, 2]])}, 0)
    assert low[0] < 0 < high[0], "one opening that was won from both sides proves little"


def test_a_repeated_game_is_counted_once_and_openings_are_played_from_both_sides():
    class Fixed(games.Pile):
        first = 7, 8

    players = [f"{__file__}:takes_one", "tests.experiments.test_round_robin:takes_one"]
    (match,) = tfddpg.round_robin(players, Fixed, games=20, openings=0).matches
    assert [match[name] for name in ("wins", "losses", "distinct games")] == [10, 10, 2]
    (match,) = tfddpg.round_robin(players, Fixed, games=40, openings=2).matches
    assert [match[name] for name in ("wins", "losses", "distinct games")] == [20, 20, 8]


def test_stronger_players_rate_higher():
    table = tfddpg.round_robin(["random", "minimax:7"], games.Pile, games=60, openings=0).ratings
    assert [row["player"] for row in table] == ["minimax:7", "random"] and table[0]["from"] > 0


def test_of_three_players_only_the_sole_best_wins():
    sides, returns = Sides(made(games.Three).spec, {}), np.array([[2, 1, 0], [1, 1, 0], [0, 1, 2]])
    assert sides.results(returns, np.nan * returns, np.array([0, 1, 1])).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("players", "options", "said"),
    [
        (["random"], {}, "at least two players"),
        (["random", "mcts"], {"games": 5}, "an even number of games"),
        (["random", "mcts"], {"env": None}, "name the game with --env"),
        (["random", "mcts"], {"env": "RockPaperScissors-v0"}, "mcts needs players who take turns"),
        (["random", "mcts"], {"env": games.Three}, "needs a game of two sides"),
        (["random", "magnus"], {}, "An opponent or partner should be"),
    ],
)
def test_a_round_robin_that_cannot_be_played_is_refused(players, options, said):
    with pytest.raises(tfddpg.InputError, match=said):
        tfddpg.round_robin(players, **{"env": games.Pile} | options)


@pytest.mark.extended
def test_runs_and_their_checkpoints_meet_from_openings_and_are_rated_on_the_page(command):
    settings = {"preset": "none", "num_envs": 2, "eval_every": 20, "eval_episodes": 20}
    train("TFTicTacToe-v0", "a<b", 20, "alphazero", **settings)
    result = tfddpg.evaluate("a<b", opponent="a<b@best", episodes=20)
    first, second = result.games[::2], result.games[1::2]
    assert result.openings == 2 and result.distinct_games > 12
    assert [(g.moves, g.result) for g in first] == [(g.moves, -g.result) for g in second]

    status, output, _ = command(
        "report", "a<b", "--out", "r.html", "--player", "minimax", "--games", 20
    )
    assert status == 0 and output.index("  minimax") < output.index("  a<b")
    page = Path("r.html").read_text()
    assert "Round robin in TFTicTacToe-v0" in page and "distinct games" in page
    assert "<td>a&lt;b</td>" in page and "a<b" not in page

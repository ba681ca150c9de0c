"""Payoffs, ratings, mixtures, the pool and matchmaking. None of it needs TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from tests.helpers import made
from tests.team_probes import Blind
from tfddpg import InputError, SelfPlayConfig
from tfddpg.core.sides import Sides
from tfddpg.league.heat_map import heat_map
from tfddpg.league.matchmaking import training_odds
from tfddpg.league.payoffs import Payoffs, equilibrium
from tfddpg.league.pool import Pool


def enter(payoffs, row, column, wins, losses):
    lead = np.repeat([1.0, -1.0], [wins, losses])
    payoffs.record(np.full(len(lead), row), np.full(len(lead), column), lead)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12))
def test_the_equilibrium_has_the_value_of_the_linear_program(seed, rows, columns):
    table = np.random.default_rng(seed).normal(size=(rows, columns))
    bounds = [(0, 1)] * rows + [(None, None)]
    below = np.c_[-table.T, np.ones(columns)], np.zeros(columns)
    value = -linprog([0] * rows + [-1], *below, [[1] * rows + [0]], [1], bounds).fun
    row, column = equilibrium(table)
    assert_allclose([(row @ table).min(), (table @ column).max()], value, atol=2e-3)


@pytest.mark.parametrize("symmetric", [True, False])
def test_odds_of_ten_to_one_are_400_points(symmetric):
    payoffs = Payoffs(3, symmetric)
    for row, column, wins, losses in [(0, 0, 500, 500), (1, 0, 1000, 100), (1, 2, 100, 1000)]:
        enter(payoffs, row, column, wins, losses)
    enter(payoffs, 2, 2, 500, 500)
    enter(payoffs, 1, 1, 500, 500)
    assert_allclose(payoffs.ratings([0, 1, 2]), [[0, 400, 800]] * 2, atol=1)
    enter(payoffs := Payoffs(2, symmetric), 1, 0, 10**5, 0)
    assert np.isfinite(payoffs.ratings([0, 1])).all()


def test_only_the_learners_games_fade_and_a_snapshot_inherits_few():
    payoffs = Payoffs(3, False)
    for cell in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        enter(payoffs, *cell, 75, 25)
    payoffs.fade(1, 0.5)
    payoffs.inherit(2, 0)
    assert_allclose(payoffs.games, [[50, 50, 10], [50, 100, 10], [10, 10, 10]])
    assert_allclose(payoffs.lead, 0.5)


def pool_with(win_rates):
    pool = Pool(1, 3, Payoffs(5, symmetric=False))
    for step in range(len(win_rates)):
        pool.add(step, 0, [])
    for slot, rate in zip(pool.taken, win_rates, strict=True):
        enter(pool.payoffs, 0, slot, round(rate * 10**5), round((1 - rate) * 10**5))
    return pool


def test_pfsp_weighs_by_the_share_not_won_to_a_power():
    config = SelfPlayConfig(self_play_share=0.2, rating_share=0.1)
    odds = training_odds(pool_with([0.9, 0.5, 0.2]), config, False)
    assert odds.sum() == pytest.approx(1) and odds[0, 0] == pytest.approx(0.9 * 0.2)
    assert_allclose(odds[0, 1:4], 0.9 * 0.4 * np.array([0.01, 0.25, 0.64]) / 0.9, rtol=1e-3)
    assert_allclose(odds[1:4, 0], 0.9 * 0.4 / 3)  # on side 1 it has not played yet
    assert odds[1:4, 1:4].sum() == pytest.approx(0.1) and not odds[4].any()
    even = training_odds(pool_with([0.9, 0.5, 0.2]), SelfPlayConfig(matchmaking="uniform"), False)
    assert_allclose(even[0, 1:4], even[0, 1])


def test_nash_matchmaking_meets_only_the_snapshot_that_beats_the_rest():
    pool = pool_with([0.5] * 3)
    for other in (1, 3):
        enter(pool.payoffs, other, 2, 0, 999)
    enter(pool.payoffs, 2, 2, 0, 999)
    odds = training_odds(pool, SelfPlayConfig(matchmaking="nash"), False)[0, 1:4]
    assert_allclose(odds / odds.sum(), [0, 1, 0], atol=1e-3)


def test_a_full_pool_spans_the_run_and_never_reuses_a_slot_that_is_playing():
    pool = Pool(1, 5, Payoffs(7, symmetric=True))
    for step in range(101):
        pool.add(step, 0, [])
    steps = list(pool.taken.values())
    assert (len(steps), steps[0], steps[-1]) == (5, 0, 100) and np.diff(steps).max() < 50
    (free,) = set(range(1, 7)) - pool.taken.keys()
    assert pool.add(101, 0, [free]) is None and pool.add(102, 0, []) == free
    with pytest.raises(InputError, match=r"Did you mean step-102\?.*learner-0, mixture"):
        pool.weights("step102")


def test_the_heat_map_is_blue_for_a_win_red_for_a_loss_and_grey_if_unplayed():
    picture = heat_map(pool_with([1.0, 0.0])).astype(int)
    won, lost, unplayed = picture[-5, 5], picture[-5, 240], picture[5, 5]
    assert won[2] > 2 * won[0] and lost[0] > 2 * lost[2] and len(set(unplayed)) == 1


def test_an_outcome_overrules_the_sides_mean_returns(capsys):
    sides = Sides(made(lambda: Blind(names="abc")).spec, {"a": "x", "b": "x", "c": "y"})
    returns, nan = np.array([[1.0, 3, 5]] * 4), np.nan
    told = np.array([[nan, nan, nan], [nan, nan, -1], [0, 0, 0], [1, nan, 1]])
    assert sides.lead(returns, told).tolist() == [(2 - 5) / 2, 1, 0, 0]
    assert "should be its own result" in capsys.readouterr().err

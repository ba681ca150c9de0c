"""Turn-based games: the AEC adapter, the two boards in TensorFlow, and the opponents."""

import numpy as np
import pettingzoo
import pytest
from numpy.testing import assert_array_equal
from pettingzoo.test import api_test

from tests.helpers import made
from tfddpg import InputError
from tfddpg.core.records import PolicyOutput
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.builtin import GAMES
from tfddpg.envs.source import EnvSource, tensor_form
from tfddpg.envs.tasks.boards.rules import CONNECT_FOUR, TIC_TAC_TOE, Minimax
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.opponents import OpponentContext, Opponents

TIC = "classic/tictactoe-v3"


def play(batch, *moves):
    return [batch.step({"group0": {"": np.full((batch.size, 2), move)}}) for move in moves]


@pytest.mark.parametrize(
    ("moves", "paid"), [((0, 3, 1, 4, 2), [1, -1]), ((0, 3, 1, 4, 8, 5), [-1, 1])]
)
def test_the_last_move_pays_the_winner_and_the_loser_in_either_seat(moves, paid):
    batch = GymBatch([made(TIC)], 0)
    assert batch.reset().views["group0"].acting.tolist() == [[1, 0]]
    *early, last = play(batch, *moves)
    assert not any(step.reward["group0"].any() or step.terminated for step in early)
    assert last.reward["group0"].tolist() == [paid] and last.terminated
    assert [s.observations.views["group0"].acting.argmax() for s in early] == [1, 0, 1, 0, 1][
        : len(early)
    ]


def test_a_game_is_replayed_on_resuming_and_a_time_limit_keeps_the_next_movers_view():
    first, second = (GymBatch([EnvSource(TIC).make({}, 3)], 0) for _ in range(2))
    first.reset()
    play(first, 4, 0)
    assert not second.resume(first.state())[1].any()
    (step,) = play(second, 8)
    view = step.final.views["group0"]
    assert step.truncated and view.acting.tolist() == [[0, 1]] and view.legal[0, 1].sum() == 6


@pytest.mark.parametrize(
    ("ours", "theirs"), [("TFTicTacToe-v0", TIC), ("TFConnectFour-v0", "classic/connect_four-v3")]
)
def test_each_move_equals_pettingzoos(ours, theirs):
    real, rng = GymBatch([made(theirs) for _ in range(10)], 0), np.random.default_rng(0)
    own = TensorBatch(tensor_form(made(ours))[0], 10, None, 0)
    assert own.spec == real.spec
    scenes, results, rows = (own.reset(), real.reset()), set(), np.arange(10)
    for _ in range(120):
        a, b = (observations.views["group0"] for observations in scenes)
        assert_array_equal(a.acting, b.acting)
        for one, other in [
            (a.legal, b.legal),
            *((x, b.observation[n]) for n, x in a.observation.items()),
        ]:
            assert_array_equal(one[a.acting], other[b.acting])
        legal = b.legal[rows, b.acting.argmax(axis=1)]
        moves = (rng.random(legal.shape) * legal).argmax(axis=1)
        steps = [batch.step({"group0": {"": np.stack([moves] * 2, 1)}}) for batch in (own, real)]
        assert_array_equal(steps[0].reward["group0"], steps[1].reward["group0"])
        assert_array_equal(steps[0].terminated, steps[1].terminated)
        scenes = [step.observations for step in steps]
        results |= set(steps[0].reward["group0"][steps[0].terminated, 0].tolist())
    assert results >= ({-1, 0, 1} if theirs == TIC else {-1, 1})


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice that PettingZoo's own games get too
@pytest.mark.parametrize("name", GAMES)
def test_each_passes_pettingzoos_test_renders_and_refuses_an_illegal_move(name):
    env = pettingzoo.make("aec", name, render_mode="rgb_array")
    api_test(env, 50)
    env.reset()
    empty = env.render()
    if name != "KuhnPoker-v0":  # which has no picture, and no illegal move
        with pytest.raises(ValueError, match="may play one of"):
            for _ in range(7):
                env.step(0)
        assert (env.render() != empty).any()


def planes(own, other, board):
    both = np.zeros((board.cells, 2), int)
    both[own, 0], both[other, 1] = 1, 1
    return both.reshape(board.rows, board.columns, 2)


def test_minimax_knows_the_known_answers():
    assert (len(TIC_TAC_TOE.lines()), len(CONNECT_FOUR.lines())) == (8, 69)
    perfect = Minimax(TIC_TAC_TOE, 9)
    assert perfect.best_moves(planes([], [], TIC_TAC_TOE)) == list(range(9))
    assert perfect.best_moves(planes([], [0], TIC_TAC_TOE)) == [4]
    assert perfect.best_moves(planes([4], [0, 8], TIC_TAC_TOE)) == [1, 3, 5, 7]
    three, two = planes([40, 41], [35, 36, 37], CONNECT_FOUR), planes([30], [37, 38], CONNECT_FOUR)
    assert [Minimax(CONNECT_FOUR, depth).best_moves(three) for depth in (1, 2)] == [
        list(range(7)),
        [3],
    ]
    assert [Minimax(CONNECT_FOUR, depth).best_moves(two) for depth in (2, 4)] == [
        list(range(7)),
        [1, 4],
    ]


class LowestCell:
    """A policy that takes the first free cell."""

    spec = made(TIC).spec

    def observe(self, observations, previous):
        return observations.views["group0"]

    def initial_memory(self, size):
        return {}

    def act(self, view, memory, tick, mode):
        return PolicyOutput({"group0": {"": view.legal.argmax(axis=-1)}}, {}, {})


def test_results_against_an_opponent_are_the_policys_own_by_seat():
    def against(name):
        opponents = Opponents(name, OpponentContext(made(TIC), {}, 0))
        return Evaluator([made(TIC)], 21, 0, 9, opponents=opponents).run(LowestCell())

    perfect, random = against("minimax"), against("random")
    assert [sum(seat.values()) for seat in perfect.outcomes.values()] == [11, 10]
    assert not any(seat["wins"] for seat in perfect.outcomes.values())
    assert perfect.mean_return == pytest.approx(
        -sum(s["losses"] for s in perfect.outcomes.values()) / 21
    )
    assert random.outcomes["player_1"]["wins"] > 5 and len(set(perfect.lengths)) > 1
    for name, env, said in [
        ("minimax:0", TIC, "from 1 to 9"),
        ("minimax", "RockPaperScissors-v0", "needs players who take turns"),
    ]:
        with pytest.raises(InputError, match=said):
            Opponents(name, OpponentContext(made(env), {}, 0))

"""AlphaZero: its targets and loss, its search on each kind of rules, and whole runs."""

import io
import shutil
from contextlib import ExitStack
from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from examples.dots_and_boxes import DotsAndBoxes
from tests import games
from tests.conformance.suite import BY_HAND, oldest_run
from tests.helpers import ROOT, differences, made, train
from tests.probes import Walk
from tfddpg.agents.mirrors import Mirrors
from tfddpg.algorithms.alphazero import losses
from tfddpg.algorithms.alphazero.agent import make_policy
from tfddpg.algorithms.alphazero.seats import by_seat, from_the_mover
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.games.finding import games_of
from tfddpg.envs.games.python_games import PythonGames
from tfddpg.envs.games.symmetries import symmetries_of
from tfddpg.envs.games.tensor_games import TensorRules
from tfddpg.envs.tasks.boards.games import ConnectFour
from tfddpg.nn.inputs import Preprocessor
from tfddpg.run.conditions import Conditions
from tfddpg.run.evaluate.stored import StoredPolicy
from tfddpg.run.predictor import Predictor
from tfddpg.runtime.backend import tf
from tfddpg.testing.runs import probe

SMALL = {"net_arch": (8,), "dense_blocks": 1, "largest_return": 1, "value_bins": 5, "gamma": 1.0}


def untrained(game, **settings):
    return make_policy(made(game).spec, tfddpg.AlphaZeroConfig(**SMALL | settings))


def test_value_targets_equal_their_recursion():
    rng, (steps, size) = np.random.default_rng(0), (5, 200)
    length, ends = rng.integers(1, steps + 1, size), rng.random(size) < 0.5
    inside = np.arange(steps)[:, None] < length
    rows = {name: rng.normal(size=(steps, size, 3)) for name in ("value", "rewards")}
    rows["terminated"] = np.where(inside, (np.arange(steps)[:, None] == length - 1) & ends, 1)
    rows |= {
        "action": rng.integers(2, size=inside.shape),
        "policy": rng.dirichlet([1, 1], inside.shape),
    }

    def z(t, b):
        value, reward, over = (rows[name][t, b] for name in ("value", "rewards", "terminated"))
        if t == length[b] - 1 and not over:
            return value
        trust = 0.8 * rows["policy"][t, b, rows["action"][t, b]]
        return (1 - trust) * value + trust * (reward + (0 if over else 0.9 * z(t + 1, b)))

    tensors = {name: tf.constant(x, tf.float32) for name, x in rows.items()}
    found = losses.value_targets(tensors, tf.constant(inside), 0.9, 0.8)
    assert found.numpy() == pytest.approx(np.array([z(0, b) for b in range(size)]), abs=1e-5)


def test_the_loss_is_the_papers():
    network = untrained(games.Pile, value_bins=2).network
    seen = {"vector": tf.eye(2, 8), "legal": tf.constant([[True, True], [True, False]])}
    pi, z = tf.constant([[0.25, 0.75], [1, 0]]), tf.constant([[1.0, -1], [0, 0]])
    sample = losses.Sample(losses.Targets(pi, z, None, None, None), tf.constant([1.0, 3]), seen, {})
    # A new network gives even odds: log 2 for each value, and for a choice between two legal moves.
    loss = losses.alphazero_loss(network, sample, vf_coef=0.5).value
    assert float(loss) == pytest.approx(np.log(2) * (1 / 2 + 0.5 * 4 / 2), abs=0.01)


def test_values_begin_with_the_movers_and_go_round_the_table():
    own, seat = tf.constant([[1.0, 2, 3]] * 3), tf.eye(3)
    assert by_seat(own, seat).numpy().tolist() == [[1, 2, 3], [3, 1, 2], [2, 3, 1]]
    assert from_the_mover(by_seat(own, seat), seat).numpy().tolist() == own.numpy().tolist()


def solved(game, pile, seat=0):
    """Each move's returns by seat, if every player goes for its own. None where that is unsure."""
    found = []
    for move in range(min(2, pile)):
        env = game()
        env.reset()
        env.pile, env.seat = pile, seat
        if (returns := env.move(move)) is None and None not in (
            later := solved(game, env.pile, env.seat)
        ):
            best = {tuple(x) for x in later if x[env.seat] == max(y[env.seat] for y in later)}
            returns = list(*best) if len(best) == 1 else None
        found.append(returns)
    return found


@pytest.mark.parametrize(
    ("game", "piles"), [(games.Again, [2, 4, 5]), (games.Three, [2, 5]), (games.Together, [2, 3])]
)
def test_the_search_alone_solves_small_games_whoever_is_to_move(game, piles):
    policy, envs = untrained(game, num_simulations=120), [made(game) for _ in piles]
    for env, pile in zip(envs, piles, strict=True):
        env.env.reset()
        env.env.pile, env.env.seat = pile, 1
        env.env._hand_over()
    seat = np.eye(len(envs[0].agents), dtype=bool)[[1] * len(piles)]
    inputs = {"vector": np.eye(8, dtype="f")[piles], "legal": np.ones((len(piles), 2), bool)}
    record = policy.act_on(PythonGames(envs), inputs | {"turn": seat}, {}, 0, "train").record
    for row, pile in enumerate(piles):
        if None not in (returns := solved(game, pile, 1)):
            best = max(returns, key=lambda each: each[1])
            assert returns[record["policy"][row].argmax()] == best
            assert record["value"][row] == pytest.approx(best, abs=0.25)
            assert envs[row].env.pile == pile
    assert None not in solved(game, piles[0], 1)


class TensorGamble(tfddpg.TensorFlowGame):
    possible_agents = "p0", "p1"
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, key):
        return tf.ones([key.size, 2, 1])

    def mover(self, state):
        return tf.zeros(state.shape[0], tf.int32)

    def step(self, state, action, key):
        gain = tf.where(action[:, 0] > 0, tf.where(key.integers((), 0, 6) > 3, 1.0, -1.0), 0.2)
        return state, tf.stack([gain, -gain], axis=1), tf.fill(gain.shape, True)


@pytest.mark.parametrize("game", [games.Gamble, TensorGamble])
def test_a_move_with_dice_is_worth_the_mean_of_its_throws(game):
    """One throw for each tree would take the gamble in a third of them."""
    policy, batch = untrained(game, eval_simulations=120), GymBatch([made(game)] * 12, 0)
    inputs = policy.observe(batch.reset(), None)
    record = policy.act_on(games_of(batch)(), inputs, {}, 0, "greedy").record
    assert not record["action"].any() and record["value"] == pytest.approx([0.2] * 12, abs=0.01)
    assert not TensorRules(ConnectFour()).has_dice


def test_evaluations_may_search_otherwise_than_training():
    config = tfddpg.AlphaZeroConfig(eval_search="puct", eval_policy_temperature=4)
    used = [config.searching(mode) for mode in ("train", "greedy")]
    found = [(x.search, x.policy_temperature, x.num_simulations) for x in used]
    assert found == [("gumbel", 1, 16), ("puct", 4, 64)]
    holds = partial(Conditions, spec=spec_of(gym.make("CartPole-v1")))
    assert not {"pb_c_init", "value_scale"} & config.unmet_conditions(holds(config)).keys()
    assert "pb_c_init" in (usual := tfddpg.AlphaZeroConfig()).unmet_conditions(holds(usual))


@pytest.mark.parametrize("algorithm", ["alphazero", "muzero"])
def test_a_search_that_an_evaluation_asks_for_wins_over_the_stored_one(algorithm):
    asked = {"search": "puct", "policy_temperature": 2, "num_simulations": 3}
    stored = StoredPolicy(oldest_run(algorithm), "last", asked)
    stored.manifest.config["eval_simulations"] = 9
    if algorithm == "alphazero":
        stored.manifest.config.update(eval_search="gumbel", eval_policy_temperature=4)
    with ExitStack() as stack:
        used = stored.open(probe(Walk, algorithm), "eval", stack)[1].config.searching("greedy")
    assert {name: getattr(used, name) for name in asked} == asked


@pytest.mark.parametrize("image", [False, True])
def test_a_turned_sample_is_what_the_turned_game_shows(image):
    env, rng = made(DotsAndBoxes), np.random.default_rng(0)
    config = tfddpg.AlphaZeroConfig(image_keys=["observation"] * image)
    preprocessor, symmetries = Preprocessor.of(env.spec.solo, config), symmetries_of(env)
    moves, mirrors = rng.permutation(24)[:18], Mirrors(symmetries, preprocessor)

    def after(moves):
        env.env.reset()
        for move in moves:
            env.env.step(move)
        seen, *_, info = env.env.last()
        return preprocessor({"": seen[None, None]}, None) | {"legal": info["action_mask"][None] > 0}

    inputs = {name: tf.constant(x) for name, x in after(moves).items()}
    for number in range(8):
        images = mirrors.moves(
            tf.constant(moves[:, None], tf.int32), which := tf.constant([number])
        )
        turned = mirrors.inputs(inputs, which)
        assert all((turned[n].numpy() == x).all() for n, x in after(images.numpy()[:, 0]).items())
        policy = mirrors.policy(tf.one_hot(moves[:1], 24), which)
        assert policy.numpy().argmax() == images[0, 0]


@pytest.mark.extended
def test_predict_searches_where_it_has_the_rules_and_says_what_does_not_fit():
    game = made("classic/connect_four-v3").env
    game.reset()
    for column in (6, 1, 6, 1, 6, 2, 0):  # the second player is to move, and the first threatens
        game.step(column)
    seen, settings = game.last()[0], {"eval_simulations": 400}
    built_in, plain = (
        Predictor(cache(partial(untrained, game, rules=x, **settings)))
        for x in ("connect_four", None)
    )
    alone = Predictor(cache(partial(untrained, game, rules="connect_four", eval_simulations=0)))
    assert alone.predict(seen, game=game)[0] == plain.predict(seen)[0] != 6
    assert built_in.predict(seen)[0] == plain.predict(seen, game=game)[0] == 6
    assert plain.predict(seen, game=ConnectFour())[0] == 6
    assert built_in.action_probabilities(seen)[6] > 0.5
    assert plain.action_probabilities(seen) == pytest.approx([1 / 7] * 7, abs=0.01)
    game.step(0)
    for given, said in [
        (game, "not what the player to move in game sees"),
        ([game, game], "a list of 1"),
        (games.Pile(), "should be an environment with"),
        (ConnectFour, "the environment that is being played"),
    ]:
        with pytest.raises(tfddpg.InputError, match=said):
            plain.predict(seen, game=given)


@pytest.mark.parametrize(
    "env",
    [
        pytest.param("TFTicTacToe-v0", marks=pytest.mark.extended),
        pytest.param("openspiel/pig", marks=BY_HAND),
        pytest.param(DotsAndBoxes, marks=BY_HAND),
    ],
)
def test_a_game_resumes_exactly(env):
    settings = {"num_envs": 4, "preset": "none", "prioritized_replay": True}
    train(env, "unbroken", 320, "alphazero", checkpoint_every=160, **settings)
    shutil.copytree("unbroken", "run", ignore=shutil.ignore_patterns("*-320"))
    train(env, "run", 320, "alphazero")
    assert differences("unbroken", "run") == []


@pytest.mark.parametrize(
    "algorithm",
    [pytest.param("alphazero", marks=pytest.mark.extended), pytest.param("muzero", marks=BY_HAND)],
)
def test_the_values_of_a_game_with_repeated_turns_are_learnt(algorithm):
    settings = {"num_envs": 8, "train_freq": 1, "gradient_steps": 8, "num_simulations": 8}
    settings |= {"largest_return": 1, "learning_rate": 3e-3, "epsilon": 0.2, "n_steps": 1}
    agent = train(games.Again, "run", 1500, algorithm, **settings)
    best = [max(x[0] for x in solved(games.Again, pile)) for pile in range(2, 7)]
    assert np.sign(agent.values(np.eye(8)[2:7])).tolist() == best and -1 in best


@pytest.mark.parametrize(
    ("env", "typed", "shown"),
    [
        pytest.param(
            f"{ROOT}/examples/dots_and_boxes.py:DotsAndBoxes",
            ["0", "B1"],
            ["You are first.", "Moves: b1, d1", "'0' is not a legal move", " 1 + - +"],
            marks=pytest.mark.extended,
        ),
        pytest.param(
            "classic/chess-v6", ["nf3"], ["R N B Q K B N R", ". . . . . N . ."], marks=BY_HAND
        ),
        pytest.param(
            "classic/leduc_holdem-v4", ["fold"] * 2, ["hand: ", "raise, fold"], marks=BY_HAND
        ),
        pytest.param(
            "openspiel/pig", ["stop"], ["Scores: 0 0", "Moves: roll, stop"], marks=BY_HAND
        ),
    ],
)
def test_a_person_sees_the_games_own_text_and_types_its_names_of_moves(
    env, typed, shown, command, monkeypatch
):
    train(env, "run", 1, "alphazero", num_envs=1, train_freq=1, see_hidden=True, net_arch=[4])
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed)))
    status, output, errors = command("play", "run", "--env", env, "--seed", 1)
    assert status == 0, errors
    assert [text for text in [*shown, "The agent "] if text not in output] == []

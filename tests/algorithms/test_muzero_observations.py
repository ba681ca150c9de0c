"""MuZero with the observation as its hidden state."""

import shutil
from functools import partial

import numpy as np
import pytest
import yaml
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests import games
from tests.helpers import ROOT, Eager, differences, made, new_settings, train, untrained_run
from tests.probes import Spaces
from tfddpg import InputError
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.losses import muzero_loss
from tfddpg.algorithms.muzero.observation_model import ObservationModel
from tfddpg.cli.settings import show_settings
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.inputs import Preprocessor
from tfddpg.run.conditions import Conditions
from tfddpg.runtime.backend import tf

OBSERVED = {"hidden_state": "observation", "preset": "none", "learn_rules": True}
FOUR = "TFConnectFour-v0"
TINY = OBSERVED | {"net_arch": [8], "num_simulations": 2, "unroll_steps": 2, "batch_size": 6}


class Negative(games.Pile):
    """It leaves its bounds of 0 and 1."""

    def look(self, seat):
        return -1.0 * super().look(seat)


class Shifted(games.Pile):
    def __init__(self):
        super().__init__()
        self.spaces = spaces.Box(-1, 0, (self.size,)), self.spaces[1]


def showing(space):
    return partial(Spaces, space, spaces.Discrete(2))


def flags_of(space, vectors, **settings):
    config = MuZeroConfig(**TINY | settings)
    model = ObservationModel(Preprocessor.of(spec_of(made(showing(space))).solo, config), config)
    return tf.sigmoid(model.represent({"vector": np.float32(vectors)})).numpy()


def test_a_flag_says_whether_an_entry_has_reached_a_whole_number():
    seen = spaces.Tuple([spaces.Box(-1, 1, (2,), np.int8), spaces.Discrete(2, start=5)])
    found = flags_of(seen, [[-1, 0, 1, 0], [1, 0.25, 0, 1]])
    assert_allclose(found, [[0, 0, 1, 0, 1, 0], [1, 1, 1, 0.25, 0, 1]], atol=1e-5)
    stacked = flags_of(spaces.Box(0, np.float32([1, 2])), [[0, 1, 1, 2]], frame_stack=2)
    assert_allclose(stacked, [[0, 1, 0, 1, 1, 1]], atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_flags_lose_nothing_of_a_bounded_observation(seed):
    rng = np.random.default_rng(seed)
    low = np.float32(rng.uniform(-9, 9, 4))
    high = np.float32(low + rng.uniform(0.1, 7, 4))
    values = rng.uniform(low, high, (20, 4))
    ends = np.cumsum(np.ceil(high) - np.floor(low)).astype(int)
    *parts, rest = np.split(flags_of(spaces.Box(low, high), values), ends, axis=1)
    assert not rest.size
    assert_allclose(np.floor(low) + np.transpose([x.sum(1) for x in parts]), values, atol=1e-4)


def test_the_next_state_is_learnt_by_the_cross_entropy_of_its_flags_and_by_nothing_else():
    settings = {"train_freq": 16, "gradient_steps": 0, "learning_starts": 0}
    run = Eager("muzero", games.Pile, TINY | settings | {"unroll_steps": 1, "batch_size": 32})
    run.learn()
    agent, model = run.agent, run.agent.policy.model
    sample = agent._sample(*agent._draw_graph(), agent.replay.gather)
    action, goes_on = sample.window.action, ~sample.window.over[1].numpy()
    assert 0 < goes_on.sum() < 32
    bias = model._next.read()["output/bias"]
    z, observed = agent.learner.value_targets(sample), model.represent(sample.following)
    with tf.GradientTape() as tape:
        loss = muzero_loss(model, sample, z, action, observed, vf_coef=1, consistency_coef=1)
    gradients = tape.gradient(loss[0], agent.learner.adam.weights)
    assert all(np.abs(gradient).max() > 0 for gradient in gradients)

    predicted = tf.sigmoid(
        model.dynamics(model.represent(sample.observation), action[0])[0]
    ).numpy()
    real = sample.following["vector"].numpy()
    surprise = -np.log(np.where(real, predicted, 1 - predicted)).sum(axis=1)
    assert float(loss.metrics["loss/consistency"]) == pytest.approx(surprise @ goes_on / 32, 1e-4)
    wanted = 4 * goes_on @ (predicted - real) / 32  # the logits have a gain of 4
    ends = [np.ravel(gradient)[-len(bias) :] for gradient in gradients]
    assert sum(np.allclose(end, wanted, atol=1e-5) for end in ends if len(end) == len(bias)) == 1


@pytest.mark.parametrize(
    ("game", "settings", "chosen"),
    [
        (games.Pile, {}, True),
        (games.Again, {"net_arch": [8]}, True),
        (games.Secret, {}, False),
        (Negative, {}, False),
        (games.Pile, {"learn_rules": False}, False),
        (games.Pile, {"preset": "none"}, False),
        (games.Pile, {"state_size": 8}, True),
        (games.Pile, {"normalize_observations": True}, False),
        (games.Pile, {"encoder": "tests.probes:Walk"}, False),
    ],
)
def test_an_open_game_gets_it_unless_the_user_asks_for_a_learnt_state(game, settings, chosen):
    found = MuZeroConfig(**settings).for_task(made(game))
    assert found.get("hidden_state") == ("observation" if chosen else None)


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, ("observation", 2, 1)),
        ({"net_arch": [8, 8]}, ("observation", 0, 1)),
        ({"hidden_state": "learnt"}, ("learnt", 0, 2)),
    ],
)
def test_each_kind_of_state_has_its_own_preset_which_gives_way_to_the_user(settings, wanted):
    env = made("TFConnectFour-v0")
    asked = MuZeroConfig(**settings).for_task(env) | settings
    config = new_settings(MuZeroConfig, "TFConnectFour-v0", spec_of(env), asked)
    assert (config.hidden_state, config.built_dense_blocks, config.unroll_steps) == wanted


@pytest.mark.parametrize(
    ("space", "settings", "said"),
    [
        (spaces.Box(0, np.inf, (2,)), {}, "entries without bounds"),
        (spaces.Box(0, 513, (2,)), {}, "at most 1,024.*add up to 1026"),
        (spaces.Box(0, 3e38, (2,)), {}, r"add up to 6e\+38"),
        (spaces.Box(0, 255, (40, 40, 3), np.uint8), {}, "holds an image"),
        (spaces.Discrete(3), {"normalize_observations": True}, "normalize_observations is set"),
    ],
)
def test_an_observation_that_cannot_be_the_state_is_refused(space, settings, said, tmp_path):
    with pytest.raises(InputError, match=f"{said}.*Use hidden_state=learnt"):
        tfddpg.train("muzero", showing(space), config=OBSERVED | settings)
    assert not list(tmp_path.iterdir())


def test_evaluations_search_as_training_does_unless_they_have_a_number_of_their_own():
    for settings, wanted in (({}, 200), ({"num_simulations": 4, "eval_simulations": None}, 4)):
        asked = {"hidden_state": "observation"} | settings
        config = new_settings(MuZeroConfig, FOUR, spec_of(made(FOUR)), asked)
        assert config.searching("greedy").num_simulations == wanted


def test_config_shows_what_a_run_of_the_game_gets(capsys):
    show_settings("muzero", FOUR, None, [])
    shown = yaml.safe_load(capsys.readouterr().out)
    assert (shown["hidden_state"], shown["unroll_steps"]) == ("observation", 1)


def test_weights_do_not_start_a_run_whose_observations_have_other_bounds():
    untrained_run("muzero", games.Pile, TINY, "first")
    with pytest.raises(InputError, match="suit only observations with the bounds"):
        tfddpg.train("muzero", Shifted, config={"init_from": "first"})


def test_nothing_is_learnt_about_the_position_after_a_last_move():
    settings = {"train_freq": 8, "gradient_steps": 0, "learning_starts": 0, "largest_return": 1}
    run = Eager("muzero", games.Gamble, TINY | settings)
    run.learn()
    agent = run.agent
    sample = agent._sample(*agent._draw_graph(), agent.replay.gather)
    losses = agent.learner.update(sample, tf.constant(0, tf.int64)).metrics
    # A new network is uniform, so each loss is the entropy of one position or one move.
    found = [losses[f"loss/{name}"] for name in ("policy", "value", "reward", "rules")]
    assert_allclose(found, np.log([2, 41, 41**0.5, 3**0.5]), rtol=0.02)


def test_the_settings_of_a_learnt_state_are_said_to_have_no_effect():
    config = MuZeroConfig(**OBSERVED)
    unused = config.unmet_conditions(Conditions(config, spec_of(made(games.Pile))))
    assert {"state_size", "bound_state", "consistency_coef"} <= unused.keys()


def test_a_stored_run_gives_the_values_that_it_gave_and_resumes():
    folder = shutil.copytree(ROOT / "tests/stored/observed-format2", "run")
    seen = {"observation": np.eye(18, dtype=np.int8)[9].reshape(3, 3, 2)}
    seen["action_mask"] = np.int8(np.arange(9) != 4)
    assert tfddpg.load(folder).values(seen) == pytest.approx(0.042675, abs=1e-5)
    resumed = tfddpg.train("muzero", steps=130, dir=folder)
    assert resumed.time_step >= 130 and resumed.values(seen) != pytest.approx(0.042675, abs=1e-5)


@pytest.mark.extended
def test_it_learns_the_rules_of_tic_tac_toe_and_resumes_exactly():
    settings = {"epsilon": 1.0, "num_simulations": 2, "net_arch": [8], "dense_blocks": 0}
    settings |= {"num_envs": 32, "train_freq": 1, "batch_size": 128, "gradient_steps": 8}
    settings |= {"learning_starts": 500, "checkpoint_every": 6400}
    settings |= {"learning_rate": 3e-3, "largest_return": 1, "value_bins": 3}
    agent = train("TFTicTacToe-v0", "unbroken", 12_800, "muzero", **OBSERVED, **settings)
    model, board = agent.policy.model, np.zeros((2, 9, 2), np.float32)
    board[:, [0, 1], 0] = board[:, [3, 4], 1] = 1
    free = 1 - board.sum(axis=2)
    state = model.represent({"vector": np.hstack([free, board.reshape(2, -1)])})
    after, reward, discount, logits, _ = model.recurrent(1.0, state, tf.constant([2, 8]))
    board[1, 8, 0] = 1
    assert_allclose(tf.sigmoid(after[1, 9:]), board[1, :, ::-1].ravel(), atol=0.1)
    assert_allclose([reward, discount], [[1, 0], [0, -1]], atol=0.15)
    assert sorted(np.argsort(logits[1])[-4:]) == [2, 5, 6, 7]

    shutil.copytree("unbroken", "run", ignore=shutil.ignore_patterns("*-12800"))
    train("TFTicTacToe-v0", "run", 12_800, "muzero", **OBSERVED, **settings)
    assert differences("unbroken", "run") == []


@pytest.mark.extended
@pytest.mark.parametrize(
    ("game", "seen", "moves", "values"),
    [
        pytest.param(games.Gamble, [[1]], [0], [0.2], marks=pytest.mark.exhaustive),
        (games.Together, np.eye(8)[1:4], [0, 1, 0], [-1, 1, 1]),
    ],
)
def test_it_learns_a_game_with_dice_and_one_of_a_team(game, seen, moves, values):
    settings = {"num_envs": 16, "train_freq": 1, "gradient_steps": 8, "num_simulations": 8}
    settings |= {"largest_return": 1, "learning_rate": 2e-3, "epsilon": 0.3, "gamma": 1.0}
    settings |= {"n_steps": 1, "bootstrap": "search", "lr_schedule": "linear"}
    agent = train(game, "run", 2000, "muzero", **OBSERVED, **settings)
    masks = [[1, not (len(x) > 1 and x[1])] for x in seen]  # a pile of 1 allows one move
    assert agent.predict(seen, action_masks=masks)[0].tolist() == moves
    assert np.sign(agent.values(seen)).tolist() == np.sign(values).tolist()

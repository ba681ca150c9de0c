"""Tree search, against finished trees from mctx and with the true rules of a game."""

import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.helpers import ROOT
from tfddpg import InputError
from tfddpg.envs.tasks.boards.games import TicTacToe
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf
from tfddpg.search import Search
from tfddpg.search.rules import halving_schedule

TREES = ROOT.parent / "shared" / "reference-trees"


@pytest.mark.skipif(not TREES.exists(), reason="the reference trees are not here")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("muzero_tree", {"search": "puct", "q_scaling": "bounds"}),
        ("muzero_qtransform_tree", {"search": "puct", "q_scaling": "siblings"}),
        ("gumbel_muzero_tree", {"search": "gumbel", "q_scaling": "bounds", "value_scale": 0.5}),
    ],
)
def test_it_grows_the_reference_trees(name, settings):
    stored = json.loads(gzip.decompress((TREES / f"{name}.json.gz").read_bytes()))
    nodes = [stored["tree"]]
    for node in nodes:
        nodes += [child for child in node["child_stats"] if "visit" in child]
    nodes.sort(key=lambda node: node["evaluation_index"])

    def table(key, missing=None):
        return np.array([[c.get(key, missing) for c in node["child_stats"]] for node in nodes])

    children, logits = table("evaluation_index", 0), np.float32(np.log(table("prior")))
    reward, value = (np.float32([n.get(k, 0) for n in nodes]) for k in ("reward", "raw_value_view"))

    def predict(state):
        return tf.gather(logits, state), tf.gather(value, state)

    def recurrent(state, action):
        state = tf.gather(tf.gather(children, state), action, batch_dims=1)
        discount = tf.fill(state.shape, stored["env_config"]["discount"])
        return state, tf.gather(reward, state), discount, *predict(state)

    search = Search(
        lambda x: (x, *predict(x)), recurrent, num_simulations=len(nodes) - 1, **settings
    )
    tree = search([0, 0], keep_tree=True).tree
    for copy in range(2):
        assert_array_equal(tree.states[copy], np.arange(len(nodes)))
        assert_array_equal(tree.visits[copy].sum(axis=1) + 1, [node["visit"] for node in nodes])
        assert_allclose(tree.value[copy], [node["value_view"] for node in nodes], atol=1e-4)


def with_true_rules(**settings):
    game = TicTacToe()

    def predict(state):
        legal = game.free(state) | state["over"][:, None]
        return tf.where(legal, 0.0, -np.inf), tf.zeros(legal.shape[:1])

    def recurrent(state, action):
        after, reward, ended = game.step(state, tf.stack([action, action], axis=1), None)
        own = tf.where(state["over"], 0.0, tf.gather(reward, game.mover(state), batch_dims=1))
        after["over"] = ended | state["over"]
        return after, own, tf.where(after["over"], 0.0, -1.0), *predict(after)

    return Search(lambda state: (state, *predict(state)), recurrent, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"search": "puct", "num_simulations": 150},
        {"search": "gumbel", "num_simulations": 100},
        {"search": "naive", "naive_depth": 2},
    ],
)
def test_it_takes_a_win_and_blocks_a_loss_from_either_seat(settings):
    positions = {"XX.OO....": 2, "XX.OO.X..": 5, "X..OO..X.": 5, "X...O.X..": 3}
    cells = np.array([list(position) for position in positions])
    state = {"stones": np.float32(np.stack([cells == "X", cells == "O"], axis=1))}
    result = with_true_rules(**settings)(state | {"over": np.zeros(4, bool)}, cells == ".")
    assert result.action.tolist() == list(positions.values())
    assert not result.policy[cells != "."].any() and not result.visits[cells != "."].any()
    assert_allclose(result.q[[0, 1], [2, 5]], 1)


def bandit(rewards, logits=None, **settings):
    """One move that pays, and then nothing."""
    rewards, logits = np.float32(rewards), np.float32(logits or [0] * len(rewards))

    def predict(state):
        return state[:, None] * 0 + logits, state * 0

    def recurrent(state, action):
        return state, tf.gather(rewards, action), state * 0, *predict(state)

    return Search(lambda state: (state, *predict(state)), recurrent, **settings)


def test_halving_spends_its_budget_on_ever_fewer_actions():
    assert halving_schedule(4, 16) == [0] * 4 + [1] * 4 + [2, 2, 3, 3, 4, 4, 5, 5]
    result = bandit([0.1, 0.4, 0.3, 0.2], num_simulations=16)(np.zeros(1, np.float32))
    assert result.visits.tolist() == [[2, 6, 6, 2]] and result.action == 1
    improved = np.exp(0.1 * (50 + 6) * np.array([0, 3, 2, 1]) / 3)
    assert_allclose(result.policy[0], improved / improved.sum(), rtol=1e-4)
    assert_allclose(result.value, np.average([0.1, 0.4, 0.3, 0.2], weights=improved), rtol=1e-4)


def test_tree_scaling_makes_the_scale_of_rewards_irrelevant_and_the_prior_picks_first():
    def visits(scale):
        search = bandit(scale * np.array([1, 3, 2]), [0, 0, 1], search="puct", num_simulations=40)
        return search(np.zeros(1, np.float32), keep_tree=True)

    small, large = visits(2**-8), visits(2**8)
    assert_array_equal(small.visits, large.visits)
    assert small.action == 1 and small.tree.children[0, 0, 2] == 1


@pytest.mark.parametrize("search", ["puct", "gumbel", "naive"])
def test_a_root_logit_of_minus_infinity_is_never_tried(search):
    result = bandit([0, 0, 1], [0, 0, -np.inf], search=search)(np.zeros(64, np.float32), seed=1)
    assert not result.visits[:, 2].any() and (result.action < 2).all()


def test_noise_comes_only_with_a_seed_and_moves_follow_the_temperature():
    search, zeros = (
        bandit([0, 0], [0, 1], search="puct", num_simulations=8),
        np.zeros(3000, np.float32),
    )
    assert len(np.unique(search(zeros).visits, axis=0)) == 1
    for temperature in (1.0, 0.25):
        result = search(zeros, seed=1, temperature=temperature)
        weights = result.visits ** (1 / temperature)
        assert result.action.mean() == pytest.approx(
            (weights[:, 1] / weights.sum(1)).mean(), abs=0.02
        )
    assert len(np.unique(result.visits, axis=0)) > 2
    assert_array_equal(search(zeros, seed=1, temperature=0.25).action, result.action)


@pytest.mark.parametrize("alpha", [0.25, 3.0])
def test_the_root_noise_is_made_of_gamma_numbers(alpha):
    drawn = Key.of(0, "a", 50).log_gamma([100], alpha).numpy().ravel()
    assert stats.kstest(drawn, stats.loggamma(alpha).cdf).pvalue > 0.01


def test_bad_models_masks_and_sizes_are_refused():
    zeros = np.zeros(2, np.float32)
    good = bandit([0] * 10)
    for call, said in [
        (lambda: Search(lambda x: (x, x, x), None)(zeros), r"\[B, A\] and \[B\]"),
        (lambda: Search(good._initial, lambda s, a: (s, s, s, s, s))(zeros), r"\(2, 10\)"),
        (lambda: good(zeros, np.zeros((2, 10))), "allows no action"),
        (lambda: good(zeros + np.nan), "not finite"),
        (lambda: good(zeros, np.ones((2, 3))), "the logits' shape"),
        (
            lambda: bandit([0] * 10, search="naive", naive_depth=12)(zeros),
            r"10\^12 sequences.*Lower",
        ),
    ]:
        with pytest.raises(InputError, match=said):
            call()


@pytest.mark.parametrize("kind", ["puct", "gumbel"])
def test_a_tree_can_be_as_deep_as_it_has_simulations(kind):
    """One prior is so sharp that its tree is a single line, as deep as a tree can be."""
    rng = np.random.default_rng(0)
    logits = np.float32([[50, 0, 0], *rng.normal(size=(5, 3))])

    def recurrent(state, action):
        reward = 0.01 * tf.gather(state, action, batch_dims=1)
        return state, reward, 0.9 + 0 * reward, state, tf.sin(reward)

    search = Search(lambda x: (x, x, 0 * x[:, 0]), recurrent, search=kind, num_simulations=8)
    tree = search(logits, keep_tree=True).tree
    assert kind != "puct" or tree.children[0, :-1, 0].tolist() == list(range(1, 9))
    assert (tree.visits[:, 0].sum(axis=-1) == 8).all()

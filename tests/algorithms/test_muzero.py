"""MuZero's learner, and its runs on games."""

import io
import json
import shutil
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose
from pettingzoo import AECEnv

import tfddpg
from tests import games
from tests.helpers import Eager, differences, made, put_weights, stored, train
from tests.probes import Doors, Spaces, Walk
from tfddpg import InputError, RunError
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.keras_model import KerasModel
from tfddpg.cli.main import main
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.support import Support
from tfddpg.runtime.backend import tf

TINY = {"net_arch": [8], "state_size": 4, "num_simulations": 2, "unroll_steps": 2, "n_steps": 2}
TINY |= {
    "batch_size": 6,
    "train_freq": 8,
    "learning_starts": 0,
    "gradient_steps": 0,
    "preset": "none",
}


class Pile(AECEnv):
    """Take 1 or 2 from a pile of 1 to 5. The last to take wins, so a pile of 3 loses.

    The loser is paid only on its last, empty turn. With `again`, taking 2 earns another turn.
    """

    def __init__(self, again=False):
        self.possible_agents, self.again, self.metadata = ["north", "south"], again, {}

    def observation_space(self, agent):
        return spaces.Discrete(6)

    def action_space(self, agent):
        return spaces.Discrete(2, start=1)

    def observe(self, agent):
        return self.pile

    def reset(self, seed=None, options=None):
        self.agents, self.pile = (
            list(self.possible_agents),
            np.random.default_rng(seed).integers(1, 6),
        )
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.rewards, self.agent_selection = {}, "north"
        self.infos = {agent: {"action_mask": [1, self.pile > 1]} for agent in self.agents}

    def step(self, action):
        mover, other = sorted(self.possible_agents, key=lambda agent: agent != self.agent_selection)
        if action is None:
            self.agents.remove(mover)
            self.rewards, self.agent_selection = {other: -1.0} if self.agents else {}, other
            return
        assert action <= self.pile
        self.pile -= action
        self.rewards = {mover: float(not self.pile)}
        self.infos = {agent: {"action_mask": [1, self.pile > 1]} for agent in self.agents}
        self.terminations = dict.fromkeys(self.agents, not self.pile)
        self.agent_selection = mover if not self.pile or (self.again and action == 2) else other


@pytest.mark.extended
@pytest.mark.exhaustive
def test_self_play_finds_the_winning_moves_and_their_values_from_either_seat():
    settings = {"num_envs": 8, "train_freq": 2, "gradient_steps": 8, "gamma": 1.0, "epsilon": 0.2}
    settings |= {"n_steps": 1, "bootstrap": "search", "num_simulations": 8, "largest_return": 1}
    agent = train(Pile, "run", 2000, "muzero", reanalyse=1.0, **settings)
    masks = [[1, 0], *[[1, 1]] * 3]
    for seat in ("north", "south"):
        moves, _ = agent.predict({seat: [1, 2, 4, 5]}, action_masks={seat: masks})
        assert moves[seat].tolist() == [1, 2, 1, 2]
    inputs = {"vector": np.eye(6, dtype=np.float32)[2:], "legal": np.ones((4, 2), bool)}
    value = agent.policy.act(inputs, {}, 0, "greedy").record["value"]
    assert np.sign(value).tolist() == [1, -1, 1, 1]
    assert set(stored("run")["searches/reward"]) == {0, 1}


def test_a_new_run_finds_out_who_moves_next_and_who_is_on_whose_side():
    def found(game, **settings):
        return MuZeroConfig(**settings).for_task(made(game))

    learnt = partial(found, hidden_state="learnt")  # the other model always learns the rules
    assert learnt(games.Again)["learn_rules"] and "learn_rules" not in learnt(games.Pile)
    assert found(games.Pile)["shared_reward"] is False
    assert found(games.Together).items() >= {"shared_reward": True, "eval_opponent": None}.items()
    with pytest.raises(InputError, match="may move twice running"):
        found(games.Again, learn_rules=False)


def test_a_team_is_paid_its_mean_and_is_not_played_as_opponents():
    settings = {"train_freq": 20, "num_simulations": 1, "shared_reward": True, "gamma": 0.5}
    run = Eager("muzero", games.Together, TINY | settings)
    run.learn()
    rows = (agent := run.agent).table.state().arrays
    assert (rows["reward"] == rows["terminated"] * (2 * rows["action"] - 1)).all()
    assert rows["reward"].any() and agent.policy.discount == 0.5


def test_a_player_who_moves_twice_stops_a_run_that_does_not_learn_the_rules():
    run = Eager(
        "muzero",
        partial(Pile, True),
        TINY | {"train_freq": 20, "epsilon": 1.0, "num_simulations": 1},
    )
    with pytest.raises(RunError, match="moved twice running"):
        run.learn()


class Drift(Walk):
    """A walk with a time limit of 3, and no other end."""

    def move(self, action):
        return super().move(action)[0], False, self.t == 3


def sampled(**settings):
    run = Eager("muzero", partial(Drift, True), TINY | settings)
    run.learn()
    numbers, weight, window = run.agent._draw_graph()
    return run, run.agent._sample(numbers, weight, window, run.agent.replay.gather)


def test_the_loss_and_its_gradient_are_the_papers():
    run, sample = sampled(max_grad_norm=None, vf_coef=0.25, consistency_coef=2.0, gamma=0.5)
    learner, model, window = run.agent.learner, run.agent.policy.model, sample.window
    support, real = Support(1000, 41), np.float32(window.real)
    assert not window.over.numpy().any() and not real.all()
    later = model.root(model.represent(sample.bootstraps))[2]
    targets = window.known + window.discount * tf.reshape(later, [3, 6])
    seen = tf.reshape(model.represent(sample.following), [2, 6, -1]).numpy()

    def cross_entropy(weights, logits):
        return tf.nn.softmax_cross_entropy_with_logits(weights, logits)

    with tf.GradientTape() as tape:
        state, loss = model.represent(sample.observation), 0.0
        for k in range(3):
            logits, value = model.predict(state)
            own = cross_entropy(window.policy[k], logits)
            own += 0.25 * cross_entropy(support.encode(targets[k]), value)
            loss += real[k] * own / (2 if k else 1)
            if k < 2:
                state = tf.grad_pass_through(lambda x, s=state: s)(state / 2) if k else state
                state, reward = model.dynamics(state, window.action[k])
                centred = [x - tf.reduce_mean(x, 1, True) for x in (state, seen[k])]
                cosine = tf.reduce_sum(
                    tf.math.l2_normalize(centred[0], 1) * tf.math.l2_normalize(centred[1], 1), 1
                )
                loss += (
                    real[k]
                    * (cross_entropy(support.encode(window.reward[k]), reward) + 2 * (1 - cosine))
                    / 2
                )
    expected = tape.gradient(loss, learner.adam.weights)
    learner.update(sample, tf.constant(0, tf.int64))
    for mean, gradient in zip(learner.adam._means, expected, strict=True):
        assert np.abs(gradient).max() > 1e-4
        assert_allclose(10 * mean, gradient / 6, atol=2e-3 * np.abs(gradient).max())


def test_values_bootstrap_from_the_target_network_which_follows_by_tau():
    run, sample = sampled(tau=0.25, gamma=0.5, largest_return=3, value_bins=3)
    learner, window, name = run.agent.learner, sample.window, "model/prediction/output/bias"
    assert_allclose(run.arrays()[f"weights/target/{name}"], run.arrays()[f"policy/{name}"])
    # After two logits of actions come the bins of -3, 0 and 3. The two networks disagree.
    put_weights(run.agent, {name: [0, 0, 30.0, 0, 0], f"target/{name}": [0, 0, 0, 0, 30.0]})
    assert window.discount.numpy().any()
    assert_allclose(learner.value_targets(sample), window.known + 3 * window.discount, atol=1e-3)
    before = run.arrays()
    learner.update(sample, tf.constant(0, tf.int64))
    after = run.arrays()
    names = [name.removeprefix("policy/") for name in after if name.startswith("policy/model")]
    assert len(names) == 12
    for name in names:
        moved = 0.75 * before[f"weights/target/{name}"] + 0.25 * after[f"policy/{name}"]
        assert_allclose(after[f"weights/target/{name}"], moved, atol=1e-5)


def test_reanalysis_replaces_stored_searches_and_priorities_follow_the_error():
    run, sample = sampled(
        reanalyse=4.0, prioritized_replay=True, priority_alpha=1.0, bootstrap="search"
    )
    agent, numbers = run.agent, tf.range(8, dtype=tf.int64)
    agent.table.revise(numbers, tf.fill([8], 7.0), tf.zeros([8, 2]))
    window = agent.table.unrolled(numbers[:1], 2, 2, 0.5)
    first = agent._sample(numbers[:1], tf.ones(1), window, agent.replay.gather)
    assert float(agent.learner.value_targets(first)[0, 0]) == pytest.approx(
        float(window.known[0, 0]) + 7 / 4
    )
    run.learn()
    assert (run.arrays()["searches/value"][:8] != 7).sum() >= 5
    error = agent.learner.values(sample.observation) - agent.learner.value_targets(sample)[0]
    agent._update_graph(numbers[:6], sample)
    assert_allclose(run.arrays()["priorities/units"][:6] / 2**16, np.abs(error), atol=1e-3)


def test_the_temperature_follows_its_schedule_and_masks_hold_with_random_moves():
    schedule = {
        "temperature": 50.0,
        "temperature_schedule": [[64, 1], [65, 0]],
        "num_envs": 64,
        "epsilon": 0.0,
    }
    policy = Eager("muzero", partial(Walk, True), TINY | schedule).agent.policy
    inputs = {"vector": np.zeros((64, 1), np.float32), "legal": np.ones((64, 2), bool)}
    assert [len(set(policy.act(inputs, {}, t, "train").record["action"])) for t in (1, 2)] == [2, 1]
    taken = Eager("muzero", Doors, TINY | {"epsilon": 0.5}).collector.collect(40).record
    assert (
        len(set(taken["action"].ravel())) == 4 and ((taken["policy"] > 0).sum(axis=-1) == 2).all()
    )


def test_warm_up_is_random_and_teaches_a_uniform_policy_that_reanalysis_leaves_alone():
    run = Eager("muzero", Doors, TINY | {"learning_starts": 16, "reanalyse": 4.0})
    run.learn()
    assert set(run.arrays()["searches/policy"].ravel()) == {0, 0.5}
    run.learn()
    assert len(set(run.arrays()["searches/policy"].ravel())) > 2


@pytest.mark.extended
def test_residual_convolutions_train_every_layer_on_an_image_beside_sensors():
    seen = spaces.Dict(
        camera=spaces.Box(0, 255, (24, 16, 3), np.uint8), gear=spaces.Box(0, 1, (2,))
    )
    settings = {
        "filters": 4,
        "residual_blocks": 1,
        "gradient_steps": 2,
        "consistency_coef": 1.0,
        "reanalyse": 0.5,
    }
    run = Eager("muzero", partial(Spaces, seen, spaces.Discrete(3)), TINY | settings)
    before = run.arrays()
    run.agent.learn(run.collector.collect(8))
    after = run.arrays()
    assert after["policy/model/dynamics/action/output/kernel"].shape == (3, 6 * 4 * 4)
    learnt = [name for name in after if name.startswith(("policy/model", "weights/"))]
    assert [name for name in learnt if np.array_equal(before[name], after[name])] == []


@pytest.mark.parametrize(("one_hot", "wanted"), [(False, [0.5]), (True, [0, 1])])
def test_an_own_dynamics_model_gets_the_action_as_a_number_or_as_a_one_hot(one_hot, wanted):
    import keras

    class Echo(keras.Model):
        """Its reward is the first entry of the action."""

        def call(self, x):
            given.append(x[:, 3:])
            return x[:, :3], x[:, 3]

    class Uniform(keras.Model):
        def call(self, x):
            return tf.nn.softmax(0 * x[:, :2]), x[:, 0]

    config, given = MuZeroConfig(one_hot_action=one_hot), []
    own = {"representation": keras.layers.Dense(3), "dynamics": Echo(), "prediction": Uniform()}
    model = KerasModel(Preprocessor.of(spec_of(made(games.Pile)).solo, config), config, own)
    _, reward = model.dynamics(tf.zeros([1, 3]), tf.constant([1]))
    assert given[-1].shape[1] == len(wanted) and float(reward[0, 0]) == wanted[0]


def command(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(arguments)
    return exit.value.code


@pytest.mark.extended
def test_a_game_in_one_graph_resumes_exactly_meets_minimax_and_plays_a_person(capfd, monkeypatch):
    settings = {
        "num_envs": 4,
        "preset": "none",
        "search": "puct",
        "prioritized_replay": True,
        "reanalyse": 0.5,
    }
    train("TFTicTacToe-v0", "unbroken", 320, "muzero", checkpoint_every=160, **settings)
    shutil.copytree("unbroken", "run", ignore=shutil.ignore_patterns("*-320"))
    train("TFTicTacToe-v0", "run", 320, "muzero")
    assert differences("unbroken", "run") == []

    real = "--env", "classic/tictactoe-v3"
    assert command("eval", "run", *real, "--opponent", "minimax", "--episodes", "6", "--json") == 0
    result = json.loads(capfd.readouterr().out)
    assert (result["wins"], result["draws"] + result["losses"]) == (0, 6)
    assert [sum(seat.values()) for seat in result["by_seat"].values()] == [3, 3]

    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(["nine", "4", "4", *"012345678" * 2])))
    assert command("play", "run", *real) == 0
    said = capfd.readouterr().out
    assert "0 1 2\n3 4 5\n6 7 8" in said and "'nine' is not a legal move. Type one of: 0, 1" in said
    assert "'4' is not a legal move" in said and "%" in said.partition("Value")[2]
    assert said.splitlines()[-1] in ("You win.", "The agent wins.", "A draw.")


@pytest.mark.parametrize(
    ("env", "config", "said"),
    [
        ("mpe/simple_spread-v4", {}, "at the same time. Use mappo"),
        ("mpe2.simple_spread_v4:env", {}, "has 3 players.*Use alphazero"),
        ("CartPole-v1", {"search": "naive", "naive_depth": 40}, r"2\^40 sequences"),
        ("classic/tictactoe-v3", {"eval_opponent": "magnus"}, "random, scripted, minimax"),
        ("classic/tictactoe-v3", {"frame_stack": 2}, "what the other saw"),
        ("CartPole-v1", {"dynamics": "tests.probes:Walk"}, "need all of"),
    ],
)
def test_what_muzero_cannot_do_is_refused_at_the_start(env, config, said, tmp_path):
    with pytest.raises(InputError, match=said):
        tfddpg.train("muzero", env, steps=1, config=config)
    assert not list(tmp_path.iterdir())

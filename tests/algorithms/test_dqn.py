import json

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.helpers import ROOT, Eager, curves, inputs_for, put_weights, stored, train
from tests.probes import Constant, Spaces, Walk
from tfddpg.agents.learner import Batch
from tfddpg.algorithms.dqn.config import DQNConfig
from tfddpg.run.settings import resumed_settings
from tfddpg.runtime.backend import tf


def three_choices():
    return Spaces(spaces.Box(-1, 1, (1,)), spaces.Discrete(3))


def dqn(env=three_choices, algorithm="dqn", **settings):
    return Eager(algorithm, env, {"preset": "none", "net_arch": []} | settings)


@pytest.mark.parametrize("algorithm", ["dqn", "qrdqn"])
def test_loss_gradients_and_new_weights_equal_stable_baselines3s(algorithm):
    peer = json.loads((ROOT / "tests" / "stored" / f"parity-{algorithm}.json").read_text())
    env = Spaces(spaces.Box(-9, 9, (3,)), spaces.Discrete(3))
    run = dqn(lambda: env, algorithm, preset="sb3", **peer["settings"])
    put_weights(run.agent, peer["before"])
    given = {name: tf.constant(value) for name, value in peer["batch"].items()}
    now, later = (
        {"vector": given[name], "legal": tf.ones([6, 3], tf.bool)}
        for name in ("observations", "next_observations")
    )
    action = tf.one_hot(tf.cast(given["actions"][:, 0], tf.int32), 3)
    discount = run.config.gamma * (1 - given["dones"][:, 0])
    batch = Batch(now, action, given["rewards"][:, 0], discount, later, tf.ones(6))
    update = run.agent.learner.update(batch, tf.constant(0, tf.int64))

    assert_allclose([update.metrics["loss/critic"]], peer["losses"], atol=1e-4)
    gradients, after = peer["gradients"], run.arrays()
    assert np.sqrt(sum(np.square(x).sum() for x in gradients.values())) == pytest.approx(0.3, 1e-3)
    for name, gradient in gradients.items():
        assert_allclose(after[f"optimiser/adam/mean/{name}"] / 0.1, gradient, atol=1e-4)
        assert_allclose(after[f"policy/{name}"], peer["after"][name], atol=1e-4)


def with_values(run, online, target):
    """A linear network with these outputs, whatever it sees."""
    for name, outputs in ("critic", online), ("target/critic", target):
        zeros = np.zeros_like(run.arrays()["policy/critic/output/kernel"])
        put_weights(run.agent, {f"{name}/output/kernel": zeros, f"{name}/output/bias": outputs})


@pytest.mark.parametrize(
    ("double_q", "legal", "value"),
    [(False, [1, 1, 1], 30), (True, [1, 1, 1], 10), (False, [1, 1, 0], 20), (True, [0, 1, 1], 20)],
)
def test_a_target_takes_the_best_legal_action_by_the_right_network(double_q, legal, value):
    run = dqn(double_q=double_q, dueling=False)
    with_values(run, [3.0, 2.0, 1.0], [10.0, 20.0, 30.0])
    later = {"vector": tf.zeros([1, 1]), "legal": tf.constant([legal], tf.int32) > 0}
    batch = Batch(later, None, tf.ones(1), tf.constant([0.5]), later, tf.ones(1))
    assert run.agent.learner.td_target(batch).numpy().tolist() == [[1 + 0.5 * value]]


def test_a_duelling_head_adds_the_value_to_centred_advantages_for_each_quantile():
    run = dqn(n_quantiles=2)
    with_values(run, *[[1.0, 3.0, 2.0, 9.0, 6.0, 0.0, 100.0, 200.0]] * 2)
    seen = {"vector": tf.zeros([1, 1])}
    assert run.agent.policy.network.quantiles(seen).numpy().tolist() == [
        [[98, 199], [99, 205], [103, 196]]
    ]
    policy = run.agent.policy
    assert policy.act(inputs_for(policy, 0), {}, 0, "greedy").actions["agent"][""].item() == 1


@pytest.mark.parametrize(("step", "epsilon"), [(0, 0.9), (2000, 0.5), (4000, 0.1), (8000, 0.1)])
def test_epsilon_falls_in_a_line_and_random_actions_are_legal(step, epsilon):
    exploring = {"exploration_initial_eps": 0.9, "exploration_final_eps": 0.1}
    run = dqn(steps=16_000, exploration_fraction=0.25, learning_starts=0, **exploring)
    with_values(run, *[[0.0, 1.0, 2.0, 0.0]] * 2)
    inputs = {"vector": np.zeros((2000, 1), np.float32), "legal": np.tile([1, 1, 0], (2000, 1)) > 0}
    for given in (inputs, tf.nest.map_structure(tf.constant, inputs)):
        tick = step // 2000 if given is inputs else tf.constant(step // 2000, tf.int64)
        taken = np.ravel(run.agent.policy.act(given, {}, tick, "train").actions["agent"][""])
        assert set(taken) == {0, 1}
        assert (taken == 0).mean() == pytest.approx(epsilon / 2, abs=0.035)


@pytest.mark.parametrize(
    ("envs", "train_freq", "interval", "moves"),
    [(1, 4, 10, [0, 0, 1, 0, 1]), (4, 1, 8, [0, 1, 0, 1, 0]), (1, 25, 10, [2, 3, 2, 3, 2])],
)
def test_the_target_moves_by_environment_steps(envs, train_freq, interval, moves):
    rhythm = {"num_envs": envs, "train_freq": train_freq, "target_update_interval": interval}
    run = dqn(tau=0.5, dueling=False, **rhythm)
    for number, expected in enumerate(moves, 1):
        with_values(run, [1.0] * 3, [0.0] * 3)
        run.agent.learner.begin_round(tf.constant(number * envs * train_freq, tf.int64))
        assert run.arrays()["weights/target/critic/output/bias"][0] == 1 - 0.5**expected


def test_quantiles_learn_a_spread_also_from_a_prioritised_replay():
    class Lottery(Constant):
        def move(self, action):
            return 40 * self.np_random.random(), True, False

    settings = {"n_quantiles": 2, "dueling": False, "net_arch": [], "learning_rate": 0.1}
    settings |= {"lr_schedule": "linear", "prioritized_replay": True, "priority_beta": 1}
    train(lambda: Lottery(True), "run", 1500, "qrdqn", log_every=100, **settings)
    tensors = stored("run")
    assert_allclose(tensors["policy/critic/output/bias"], [10, 30, 10, 30], atol=3)
    assert len(set(tensors["priorities/units"])) > 500
    rates = [rate for _, rate in curves("run")["rollout/exploration_rate"]]
    assert rates[0] == pytest.approx(1 - 0.7 / 2) and rates[-1] == pytest.approx(0.3)


def test_without_a_step_limit_exploration_keeps_the_length_that_it_had():
    before = DQNConfig(steps=5000, exploration_steps=None, exploration_fraction=0.1).to_json()
    endless, _ = resumed_settings(DQNConfig, before, {"steps": None}, "run")
    assert endless.exploration_steps == 500
    with pytest.raises(tfddpg.InputError, match="cannot change its exploration_fraction"):
        resumed_settings(DQNConfig, endless.to_json(), {"exploration_fraction": 0.9}, "run")


@pytest.mark.extended
def test_it_learns_a_picture_in_a_dict_under_a_mask():
    class Lamps(Constant):
        """The bright half pays. Action 2 would pay more, but is never legal."""

        def __init__(self):
            super().__init__(True)
            picture, mask = spaces.Box(0, 255, (12, 12), np.uint8), spaces.MultiBinary(3)
            self.observation_space = spaces.Dict(picture=picture, action_mask=mask)
            self.action_space = spaces.Discrete(3)

        def seen(self, side):
            picture = np.zeros((12, 12), np.uint8)
            picture[6 * side : 6 * side + 6] = 255
            return {"picture": picture, "action_mask": np.int8([1, 1, 0])}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.side = int(self.np_random.integers(2))
            return self.seen(self.side), {}

        def step(self, action):
            assert action != 2
            return self.seen(0), float(action == self.side), True, False, {}

    train(Lamps, "run", 300, "dqn", features_dim=8, conv_layers=[[4, 4, 4]])
    agent = tfddpg.load("run")
    assert [agent.predict(Lamps().seen(side))[0] for side in (0, 1)] == [0, 1]
    assert agent.q_values(Lamps().seen(1))[:2] == pytest.approx([0, 1], abs=0.15)
    tensors = stored("run")
    assert tensors["weights/target/critic/output/bias"].any()


def test_other_actions_are_refused():
    with pytest.raises(tfddpg.InputError, match="DQN needs Discrete actions"):
        tfddpg.train("dqn", Walk)

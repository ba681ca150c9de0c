"""QMIX and VDN."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.helpers import differences, made, train
from tests.team_probes import Matrix, Side, TwoStep
from tfddpg import InputError, QMIXConfig, VDNConfig
from tfddpg.agents.learner import Batch
from tfddpg.algorithms.qmix import losses
from tfddpg.algorithms.qmix.agent import make_agent
from tfddpg.algorithms.qmix.networks import Mixer
from tfddpg.nn.weights import Scope, VariableState
from tfddpg.ops.normalisers import RewardStandardiser
from tfddpg.runtime.backend import tf
from tfddpg.testing.probes import Probe, Walk

AT_RANDOM = {"exploration_final_eps": 1.0, "preset": "none", "gamma": 0.99, "n_steps": 1}


def test_the_mixer_is_the_papers_and_rises_with_each_agents_value():
    rng, scope = np.random.default_rng(0), Scope(0, "mixer")
    mixer = Mixer(scope, 5, 3, QMIXConfig(mixing_dim=4, hypernet_dim=6))
    q, state = (rng.normal(size=(50, n)).astype(np.float32) for n in (3, 5))
    w = VariableState(scope.blocks).state().arrays

    def net(name, hidden=True):
        def layer(x, which):
            return x @ w[f"mixer/{name}/{which}/kernel"] + w[f"mixer/{name}/{which}/bias"]

        return layer(np.maximum(layer(state, "layer0"), 0) if hidden else state, "output")

    z = np.einsum("ba,bah->bh", q, np.abs(net("w1")).reshape(50, 3, 4)) + net("b1", False)
    expected = (np.where(z > 0, z, np.expm1(z)) * np.abs(net("w2"))).sum(1) + net("b2")[:, 0]
    with tf.GradientTape() as tape:
        tape.watch(values := tf.constant(q))
        total = mixer(values, tf.constant(state))
    assert_allclose(total, expected, atol=1e-5)
    assert np.all(tape.gradient(total, values).numpy() > 0)


@pytest.mark.parametrize(("double_q", "later"), [(True, 10 + 50), (False, 20 + 50)])
def test_vdns_target_and_loss_by_hand(double_q, later):
    """Each network gives its biases. Option 2 is illegal, and in the second row one agent left."""
    spec, config = made(partial(Side, *[partial(Walk, True)] * 2)).spec, VDNConfig(net_arch=[])
    spec.groups[0].__dict__["action"] = type(spec.solo.action).leaf("Discrete", (), "int64", 0, 2)
    learner = make_agent(spec, config).learner
    for team, values in (
        (learner.online, [[2, 1, 9], [3, 4, 9]]),
        (learner.target, [[10, 20, 99], [40, 50, 99]]),
    ):
        biases = tf.constant(values, tf.float32)
        team.actor.groups["group0"].stages[-1].mlp.read.write({"output/bias": biases})
    everyone, one_left = np.ones((2, 2), bool), np.array([[1, 1], [0, 1]], bool)

    def seen(there):
        legal = np.tile([True, True, False], (2, 2, 1))
        own = {"vector": np.zeros((2, 2, 1), np.float32), "alive": there, "acting": there}
        return {f"group0/{name}": tf.constant(x) for name, x in (own | {"legal": legal}).items()}

    action, reward = tf.constant([[0.0, 1, 0, 1, 0, 0]] * 2), tf.constant([[1.0, 3], [0, 2]])
    batch = Batch(seen(everyone), action, reward, tf.fill([2], 0.5), seen(one_left), tf.ones([2]))
    y = losses.td_target(learner.online, learner.target, batch, double_q=double_q)
    assert_allclose(y, [2 + 0.5 * later, 1 + 0.5 * 50])
    learner.config = config.model_copy(update={"double_q": double_q})
    loss = learner.update(batch, tf.constant(0)).metrics["loss/critic"]
    assert float(loss) == pytest.approx(np.mean((y - (1 + 3)) ** 2))


@pytest.mark.parametrize(
    ("algorithm", "table", "first"),
    [("qmix", [[0, 1], [1, 8]], 1), ("vdn", [[-1.5, 2.5], [2.5, 6.5]], 0)],
)
def test_the_two_step_game_gives_the_papers_values(algorithm, table, first):
    """Table 2 of Rashid et al. (2018): a sum cannot hold the second game, and so avoids it."""
    settings = AT_RANDOM | {"batch_size": 128, "lr_schedule": "linear", "learning_rate": 1e-2}
    agent = train(TwoStep, "run", 2500, algorithm, **settings)
    start, _, second = np.eye(3, dtype=np.float32)
    rows, columns = np.indices((2, 2)).reshape(2, -1)
    seen, state = dict.fromkeys("ab", np.tile(second, (4, 1))), {}
    state |= {"global_state": second} if algorithm == "qmix" else {}
    values = agent.q_values(seen, {"a": rows, "b": columns}, **state)
    assert_allclose(values["a"].reshape(2, 2), table, atol=0.35)
    assert agent.predict(dict.fromkeys("ab", start))[0]["a"] == first


def test_exploration_and_greedy_choices_keep_to_the_masks():
    env = partial(Matrix, [[9, 9, 9], [0, 1, 9], [0, 2, 9]], masks=[[0, 1, 1], [1, 1, 0]])
    agent = train(env, "run", 600, "qmix", **AT_RANDOM)  # `Matrix` asserts that they are legal
    seen, info = env().reset()
    assert agent.predict(seen, action_masks=info["action_mask"])[0] == (2, 1)


class Recall(Probe):
    """The first observation says what the third action should be."""

    def start(self):
        self.secret = float(self.np_random.choice([-1.0, 1.0]))
        return self.secret

    def move(self, action):
        self.x = 0.0
        return (self.t == 3) * self.secret * action, self.t == 3, False


def test_a_memory_carries_a_hint_to_the_last_step():
    env, settings = partial(Side, *[partial(Recall, True)] * 2), {"gru_size": 16, "num_envs": 2}
    agent = train(env, "run", 1500, "qmix", recurrent=True, sequence_length=4, **settings)
    assert tfddpg.evaluate(agent, env, episodes=20).mean_return == 1


@pytest.mark.extended
@pytest.mark.parametrize("images", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_recurrent_run_resumes_exactly(images):
    from gymnasium.wrappers import TransformObservation

    def one():
        picture = spaces.Box(0, 255, (8, 8, 1), np.uint8)
        env = Walk(True)
        draw = lambda x: np.full((8, 8, 1), 127 + 127 * x[0], np.uint8)  # noqa: E731
        return TransformObservation(env, draw, picture) if images else env

    settings = {"recurrent": True, "gru_size": 4, "num_envs": 2, "standardize_rewards": True}
    settings |= {"gradient_steps": 2, "buffer_size": 150}
    for folder, stops in (("whole", [240]), ("broken", [140, 240])):
        for steps in stops:
            train(partial(Side, one, one), folder, steps, "qmix", **settings)
    assert not differences("whole", "broken")


def test_standardised_rewards_have_the_mean_and_spread_of_those_that_were_valid():
    rewards = np.random.default_rng(0).normal(3, 2, (6, 4, 2)).astype(np.float32)
    valid, scale = np.arange(24).reshape(6, 4) % 5 > 0, RewardStandardiser(0, 0.5)
    for rows in (slice(2), slice(2, 6)):
        scale.update(tf.constant(rewards[rows]), None, tf.constant(valid[rows]))
    mean, spread = rewards[valid].mean(), rewards[valid].std()
    assert_allclose(scale(rewards), (rewards - mean) / spread, atol=1e-5)
    assert float(scale.restore_units(1.0)) == pytest.approx(spread + 2 * mean)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (partial(Matrix, actions=[spaces.Box(-1, 1)] * 2), {}, "needs Discrete.*Use mappo or mad"),
        (Matrix, {"recurrent": True, "sequence_length": 5}, "does not divide batch_size=32"),
        (Matrix, {"standardize_rewards": True, "normalize_rewards": True}, "Turn one off"),
        ("CartPole-v1", {}, "single-agent"),
    ],
)
def test_what_it_cannot_learn_is_refused(env, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(env, "run", 100, "qmix", **settings)
    assert not list(tmp_path.iterdir())

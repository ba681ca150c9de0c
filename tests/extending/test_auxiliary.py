"""Extra losses and intrinsic rewards."""

import runpy

import pytest
from numpy.testing import assert_allclose

import tfddpg
from tests.conformance.suite import acts, in_tiers
from tests.extending.test_models import SEEN, train
from tests.helpers import ROOT, curves, differences, stored
from tests.probes import Choice, Constant, Walk
from tfddpg import InputError
from tfddpg.runtime.backend import tf


class Everything(tfddpg.Auxiliary):
    """Pays 2 for each step, counts the steps, and learns to foretell a reward of 7 from nothing."""

    learning_rate = 0.1

    def build(self):
        self.count, self.net = self.variable("count", 0), self.mlp("net", self.action_size, [], 1)

    def reward(self, batch):
        self.count.assign_add(tf.cast(tf.reduce_sum(batch.weight), tf.int64))
        self.log("mine/paid", 2.0)
        return 2 * tf.ones_like(batch.weight)

    def loss(self, batch):
        return tf.reduce_mean(tf.square(self.net(0 * batch.action) - 7))


@pytest.mark.parametrize("algorithm", in_tiers("ppo", "ddpg maddpg", offline=False))
def test_it_is_trained_paid_logged_saved_and_resumed(algorithm):
    models = {"auxiliary": Everything()}
    settings = {"preset": "none", "gamma": 0.5, "log_every": 100}
    agent = train(algorithm, "unbroken", 1000, models, Constant, **settings)
    train(algorithm, "broken", 300, models, Constant, **settings)
    with pytest.raises(InputError, match=r'models=\{"auxiliary"'):
        train(algorithm, "broken", 1000, {}, Constant, **settings)
    train(algorithm, "broken", 1000, models, Constant, **settings)
    assert differences("unbroken", "broken") == []

    tensors, league = stored("broken"), agent.config.has_members
    (count,), (bias,) = (
        [x for n, x in tensors.items() if n.endswith(end) and "adam" not in n]
        for end in ("auxiliary0/count", "net/output/bias")
    )
    assert (count == 1000 or league) and bias == pytest.approx(7, abs=0.05)
    seen = dict.fromkeys(agent.policy.spec.players, (0.0,)) if agent.policy.spec.team else [0.0]
    values = tfddpg.load("broken").values(seen)
    assert_allclose(tf.nest.flatten(values), 1 + 2, atol=0.2)
    last = {tag.removesuffix("/both_0"): points[-1][1] for tag, points in curves("broken").items()}
    assert last["reward"] == 1, "the reported return is the task's own"
    found = [x for tag, x in last.items() if tag.startswith(("mine/paid", "intrinsic_reward/Ev"))]
    assert found == [2, 2] and any(tag.startswith("loss/Everything") for tag in last)


@pytest.mark.parametrize(
    ("algorithm", "env"), [("ddpg", "TFPendulum-v0"), ("ppo", "TFCartPole-v0")]
)
@pytest.mark.extended
def test_it_compiles_with_an_environment_in_tensorflow(algorithm, env):
    config = {"preset": "none", "eval_every": 0, "progress": False, "net_arch": [4]}
    config |= {"n_steps": 32} if algorithm == "ppo" else {"learning_starts": 10}
    tfddpg.train(
        algorithm, env, steps=64, dir="run", config=config, models={"auxiliary": [Everything] * 2}
    )
    assert [stored("run")[f"auxiliary/auxiliary{n}/count"] for n in (0, 1)] == [64, 64]


class Anchor(tfddpg.Auxiliary):
    """With Q = s a, the loss -Q + (a - 0.2)^2 is least at a = 0.2 + s / 2."""

    joins = "actor"

    def loss(self, batch):
        return tf.reduce_mean(tf.square(self.networks.actor(batch.observation) - 0.2))


def test_a_term_that_joins_the_actors_loss_moves_its_optimum():
    agent = train("ddpg", "run", 2000, {"auxiliary": Anchor}, Choice, noise_sigma=0.5)
    assert_allclose(acts(agent, SEEN[[0, -1]]).ravel(), [0.2 - 0.5, 0.2 + 0.5], atol=0.1)


def test_one_that_pays_nothing_and_joins_nothing_leaves_the_agent_as_it_was():
    class Idle(Everything):
        def reward(self, batch):
            return 0 * batch.weight

    agents = [
        train("ppo", name, 100, models) for name, models in (("a", {}), ("b", {"auxiliary": Idle}))
    ]
    assert_allclose(*(acts(agent, SEEN) for agent in agents), atol=1e-5)


def own(**members):
    return type("Mine", (tfddpg.Auxiliary,), members)


@pytest.mark.parametrize(
    ("auxiliary", "message"),
    [
        (own(), "with a method loss or reward"),
        (lambda: 3, "should be a tfddpg.Auxiliary"),
        (own(reward=lambda _, batch: batch.action), r"reward of Mine .* has shape \(2, 1\)"),
        (own(reward=lambda _, batch: batch.reward.numpy()), "reward of Mine cannot be compiled"),
        (
            own(loss=lambda _, batch: batch.reward, joins="critic"),
            "loss of Mine should be one number",
        ),
        (own(loss=lambda *_: 0.0), "would train nothing"),
        (own(loss=lambda *_: 0.0, joins="both"), "Mine.joins should be"),
        (
            own(loss=lambda *_: 0.0, build=lambda self: [self.variable("x", 0) for _ in "ab"]),
            "twice",
        ),
    ],
)
def test_one_that_will_not_do_is_refused_by_name_before_training(auxiliary, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("ddpg", "run", 200, {"auxiliary": auxiliary})
    assert not list(tmp_path.glob("run/*-0"))


def test_the_ported_classes_refuse_one():
    with pytest.raises(InputError, match="auxiliary needs tfddpg"):
        tfddpg.DDPG(3, 0, 1, auxiliary="mine.py:Mine")


@pytest.mark.extended
def test_the_example_of_curiosity_learns_what_it_has_seen():
    example = runpy.run_path(ROOT / "examples" / "curiosity.py")
    train("ppo", "run", 600, {"auxiliary": example["Curiosity"]}, Walk, log_every=100)
    first, *_, last = (x for _, x in curves("run")["loss/Curiosity"])
    assert last < first / 3 and 0 < stored("run")["auxiliary/auxiliary0/usual"] < first / 3

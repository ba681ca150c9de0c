import json

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.helpers import ROOT, curves, put_weights, stored, train
from tests.probes import Choice, Constant, Spaces, Walk
from tfddpg import InputError, SACConfig
from tfddpg.agents.learner import Batch
from tfddpg.algorithms.registry import config_class, make_agent
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.ops.distributions import squashed_normal
from tfddpg.runtime.backend import tf

PLAIN = {
    "td3": {"policy_delay": 1, "target_policy_noise": 0.6, "saturation_penalty": 0},
    "sac": {"ent_coef": 0.3},
    "sac-sde": {"ent_coef": 0.3, "use_sde": True},
    "tqc": {"ent_coef": 0.3, "n_quantiles": 4, "top_quantiles_to_drop_per_net": 1},
}


def arrays(agent, *parts):
    return {n: a for part in parts for n, a in agent.parts()[part].state().arrays.items()}


@pytest.mark.parametrize("case", PLAIN)
def test_losses_gradients_and_new_weights_equal_stable_baselines3s(case, monkeypatch):
    algorithm = case.partition("-")[0]
    peer = json.loads((ROOT / "tests" / "stored" / f"parity-{case}.json").read_text())
    settings = peer["settings"] | PLAIN[case] | {"layer_norm": False, "steps": 9}
    spec = spec_of(Spaces(spaces.Box(-9, 9, (3,)), spaces.Box(-1, 1, (2,))))
    agent = make_agent(algorithm, spec, config_class(algorithm)(**settings))
    put_weights(agent, peer["before"])
    for module in "sac.learner", "td3.learner":
        monkeypatch.setattr(
            f"tfddpg.algorithms.{module}.standard_normal",
            lambda _, stream, *__: tf.constant(peer["normal"][stream]),
        )
    given = {name: tf.constant(value) for name, value in peer["batch"].items()}
    batch = Batch(
        {"vector": given["observations"]},
        given["actions"],
        given["rewards"][:, 0],
        settings["gamma"] * (1 - given["dones"][:, 0]),
        {"vector": given["next_observations"]},
        tf.ones(6),
    )
    metrics = agent.learner.update(batch, tf.constant(0, tf.int64)).metrics

    assert_allclose([metrics["loss/critic"], metrics["loss/actor"]], peer["losses"], atol=1e-4)
    after = arrays(agent, "policy", "weights", "optimiser")
    assert len(peer["gradients"]) >= 18
    for name, gradient in peer["gradients"].items():
        assert_allclose(after[f"{name.split('/')[0]}_adam/mean/{name}"] / 0.1, gradient, atol=1e-4)
    for name, weight in peer["after"].items():
        assert_allclose(after[name], weight, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("envs", "train_freq"), [(1, 1), (4, 5)])
def test_a_policy_delay_of_2_gives_50_actor_updates_per_100(envs, train_freq):
    train(Walk, "run", 100, "td3", learning_starts=0, num_envs=envs, train_freq=train_freq)
    tensors = stored("run")
    assert [tensors[f"optimiser/{n}_adam/steps"] for n in ("critic", "actor")] == [100, 50]


def test_sacs_policy_delay_holds_back_the_actor_and_the_temperature():
    train(Walk, "run", 100, "sac", learning_starts=0, policy_delay=3)
    steps = [stored("run")[f"optimiser/{n}_adam/steps"] for n in ("critic", "actor", "temperature")]
    assert steps == [100, 33, 33]


def test_stacked_critics_start_different_and_targets_move_at_their_interval():
    config = SACConfig(
        n_critics=3, layer_norm=True, target_update_interval=2, net_arch=[8], steps=9
    )
    agent = make_agent("sac", spec_of(Walk()), config)
    kernels = [arrays(agent, "weights")[f"critic/{k}/layer0/kernel"] for k in range(3)]
    assert len({kernel.tobytes() for kernel in kernels}) == 3
    x, moved = {"vector": tf.ones([2, 1])}, []
    for count in range(4):
        before = arrays(agent, "weights")["target/critic/2/output/bias"]
        batch = Batch(x, tf.ones([2, 1]), tf.ones(2), tf.zeros(2), x, tf.ones(2))
        agent.learner.update(batch, tf.constant(count, tf.int64))
        moved.append(arrays(agent, "weights")["target/critic/2/output/bias"] != before)
    assert np.ravel(moved).tolist() == [True, False, True, False]


def test_the_squashed_density_is_corrected_summed_and_finite_far_out():
    _, log_p = squashed_normal(tf.constant([[0.5, 20.0]]), tf.zeros([1, 2]), tf.zeros([1, 2]))
    peak = -0.5 * np.log(2 * np.pi)
    assert_allclose(log_p, [2 * peak - np.log(np.cosh([0.5, 20]) ** -2.0 + 1e-6).sum()], rtol=1e-6)


def test_the_temperature_brings_entropy_to_its_target():
    train(Choice, "run", 2500, "sac", ent_coef=0.2, target_entropy=-1.5, log_every=250)
    assert curves("run")["policy/entropy"][-1][1] == pytest.approx(-1.5, abs=0.2)


def test_discrete_sac_plays_the_softmax_of_its_rewards_from_any_start():
    class Bandit(Constant):
        def __init__(self):
            super().__init__()
            self.action_space = spaces.Discrete(3, start=-1)

        def step(self, action):
            assert self.action_space.contains(action)
            return np.zeros(1, np.float32), float(action), True, False, {}

    train(Bandit, "run", 1000, "sac", ent_coef=1, learn_ent_coef=False)
    agent = tfddpg.load("run")
    assert agent.predict([0.0])[0] == 1
    actions, counts = np.unique(
        agent.predict(np.zeros((3000, 1)), deterministic=False)[0], return_counts=True
    )
    assert actions.tolist() == [-1, 0, 1]
    assert counts / 3000 == pytest.approx(np.exp(actions) / np.exp(actions).sum(), abs=0.03)


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
@pytest.mark.extended
def test_images_train_the_encoders(algorithm):
    env = Spaces(spaces.Box(0, 255, (12, 12), np.uint8))
    settings = {"features_dim": 8, "batch_size": 4, "learning_starts": 0, "share_encoder": False}
    train(env, "run", 10, algorithm, **settings)
    for network in ("actor", "critic"):
        assert stored("run")[
            f"optimiser/{network}_adam/mean/{network}/encoder/image/conv0/kernel"
        ].any()


def test_spaces_that_do_not_fit_say_what_would():
    with pytest.raises(InputError, match=r"TD3 needs continuous.*Use PPO or SAC"):
        tfddpg.train("td3", "CartPole-v1")
    with pytest.raises(InputError, match=r"TQC needs continuous.*Use PPO or SAC"):
        tfddpg.train("tqc", "CartPole-v1")


def test_tqc_refuses_to_drop_every_quantile():
    with pytest.raises(InputError, match="must be below n_quantiles=2"):
        tfddpg.train("tqc", config={"n_quantiles": 2})

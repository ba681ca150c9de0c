"""DDPG's update against an independent one, and the effect of each of its settings."""

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.helpers import differences, put_weights, stored, train
from tests.probes import Spaces, Walk
from tfddpg import DDPGConfig, InputError
from tfddpg.agents.learner import Batch
from tfddpg.algorithms.ddpg.agent import make_agent, make_policy
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.run.collect.collector import Collector
from tfddpg.runtime.backend import tf


def everything(agent):
    parts = agent.parts()
    arrays = {}
    for name in ("policy", "weights", "optimiser"):
        arrays |= parts[name].state().arrays
    return {name: array.astype(np.float64) for name, array in arrays.items()}


def numeric_gradient(loss, weights, name):
    gradient = np.zeros_like(weights[name])
    for index in np.ndindex(gradient.shape):
        nudge = np.zeros_like(gradient)
        nudge[index] = 1e-6
        up, down = (loss(weights | {name: weights[name] + s * nudge}) for s in (1, -1))
        gradient[index] = (up - down) / 2e-6
    return gradient


def test_one_update_equals_the_papers_by_finite_differences():
    rates = {"learning_rate": 0.01, "critic_learning_rate": 0.02}
    config = DDPGConfig(
        net_arch=[4], tau=0.1, critic_weight_decay=0.3, steps=9, layer_norm=False, **rates
    )
    agent, rng = make_agent(spec_of(Walk()), config), np.random.default_rng(0)
    start = everything(agent)
    assert all(np.array_equal(start[n[7:]], w) for n, w in start.items() if n.startswith("target"))
    for part in (agent.parts()["policy"], agent.parts()["weights"]):
        state = part.state()
        state.arrays = {name: rng.normal(0, 0.7, a.shape) for name, a in state.arrays.items()}
        part.restore(state)
    x, a, later = rng.normal(size=(3, 6, 1))
    x *= 4
    r, discount, weight = rng.normal(size=6), np.array([0.9, 0] * 3), np.array([1] * 5 + [0])

    def net(w, name, x):
        hidden = np.maximum(x @ w[f"{name}/layer0/kernel"] + w[f"{name}/layer0/bias"], 0)
        return hidden @ w[f"{name}/output/kernel"] + w[f"{name}/output/bias"]

    def q(w, x, a, prefix=""):
        return net(w, f"{prefix}critic/0", np.hstack([x, a]))[:, 0]

    def critic_loss(w):
        y = r + discount * q(w, later, np.tanh(net(w, "target/actor", later)), "target/")
        squares = sum((v**2).sum() for n, v in w.items() if n.startswith("critic/"))
        return np.mean(weight * (q(w, x, a) - y) ** 2) + 0.3 * squares / 2

    def actor_loss(w):
        z = net(w, "actor", x)
        assert 0 < (abs(z) > 2.5).sum() < 6
        penalty = 0.1 * np.maximum(abs(z[:, 0]) - 2.5, 0) ** 2
        return np.mean(weight * (penalty - q(w, x, np.tanh(z))))

    before = everything(agent)
    tx, ta, tr, td, tl, tw = (
        tf.constant(v, tf.float32) for v in (x, a, r, discount, later, weight)
    )
    metrics = agent.learner.update(Batch({"vector": tx}, ta, tr, td, {"vector": tl}, tw), 0).metrics
    losses = metrics["loss/critic"], metrics["loss/actor"]
    after = everything(agent)
    for_actor = before | {n: v for n, v in after.items() if n.startswith("critic/")}
    assert_allclose(losses, [critic_loss(before), actor_loss(for_actor)], rtol=1e-5)
    checks = {"critic": (critic_loss, before, 0.02), "actor": (actor_loss, for_actor, 0.01)}
    names = [name for name in before if name.startswith(("critic/", "actor/"))]
    assert len(names) == 8
    for name in names:
        owner = name.split("/")[0]
        loss, weights, rate = checks[owner]
        gradient = numeric_gradient(loss, weights, name)
        assert_allclose(after[f"{owner}_adam/mean/{name}"], 0.1 * gradient, atol=1e-5)
        assert_allclose(after[name], before[name] - rate * np.sign(gradient.round(7)), atol=1e-5)
        moved = 0.9 * before[f"target/{name}"] + 0.1 * after[name]
        assert_allclose(after[f"target/{name}"], moved, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "updates"),
    [
        ({"num_envs": 1, "train_freq": 1}, 200 - 99),
        ({"num_envs": 4, "train_freq": 5}, 6 * 20),
        ({"num_envs": 4, "train_freq": 5, "gradient_steps": 3}, 6 * 3),
    ],
)
def test_updates_come_at_the_set_rate_and_actions_are_stored_on_one_scale(settings, updates):
    envs = []

    def make():
        envs.append(Spaces(action=spaces.Box(0, 10, (1,))))
        return envs[-1]

    train(make, "run", 200, warmup="uniform", **settings)
    tensors = stored("run")
    assert tensors["optimiser/updates"] == tensors["optimiser/actor_adam/steps"] == updates
    given = np.stack([env.actions for env in envs], axis=1).ravel()
    assert_allclose(given, 5 + 5 * tensors["replay/action"].ravel(), atol=1e-5)
    assert given.min() < 1 and given.max() > 9


def explored(mode="train", **settings):
    """4,000 actions of an untrained policy, whose own output is near 0."""
    policy = make_policy(spec_of(Walk()), DDPGConfig(net_arch=[4], **settings))
    memory, actions = policy.initial_memory(1), []
    for tick in range(4000):
        policy_output = policy.act({"vector": np.zeros((1, 1), np.float32)}, memory, tick, mode)
        memory = policy_output.memory
        actions.append(policy_output.record["action"].item())
    return np.array(actions)


def test_the_noises_have_their_stated_spread_and_memory():
    def measure(x):
        return x.std(), np.corrcoef(x[1:], x[:-1])[0, 1]

    gaussian = explored(warmup="policy", noise_sigma=0.1)
    assert measure(gaussian) == pytest.approx((0.1, 0), rel=0.05, abs=0.04)
    drifting = explored(learning_starts=0, noise="ou", noise_sigma=0.1, noise_theta=0.3)
    assert measure(drifting) == pytest.approx((0.1 / np.sqrt(1 - 0.7**2), 0.7), rel=0.06)
    assert explored(learning_starts=4000).std() == pytest.approx(3**-0.5, rel=0.03)
    assert np.abs(explored("sample", noise_sigma=5)).max() == 1
    assert explored("greedy").std() < 1e-9


def test_drifting_noise_starts_again_with_each_episode():
    env = GymBatch([Spaces()], 0)
    policy = make_policy(env.spec, DDPGConfig(noise="ou", learning_starts=0))
    collector = Collector(env, policy, lambda *_: None)
    collector.begin()
    collector.collect(3)
    assert collector.state().arrays["memory/noise"] != 0
    collector.collect(1)
    assert collector.state().arrays["memory/noise"] == 0


CAMERA = spaces.Dict(camera=spaces.Box(0, 255, (20, 30, 3), np.uint8), speed=spaces.Box(0, 9, (2,)))
WHEELS = spaces.Dict(left=spaces.Box(0, 1, (1,)), right=spaces.Box(-4, -2, (2, 2)))
IMAGES = {
    "crop": (0, 2, 18, 24),
    "resize": (9, 12),
    "greyscale": True,
    "frame_stack": 3,
    "features_dim": 8,
    "batch_size": 4,
    "learning_starts": 10,
    "train_freq": 2,
    "n_steps": 3,
    "normalize_observations": True,
    "normalize_rewards": True,
    "noise": "ou",
    "num_envs": 2,
}


@pytest.mark.parametrize("share", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
@pytest.mark.extended
def test_images_beside_sensors_train_every_layer_and_resume_exactly(share):
    def make():
        return Spaces(
            spaces.Dict(**{k: type(s)(s.low, s.high, dtype=s.dtype) for k, s in CAMERA.items()}),
            WHEELS,
        )

    settings = IMAGES | {"share_encoder": share, "random_shift": 1}
    agent = train(make, "unbroken", 40, **settings)
    train(make, "broken", 20, **settings)
    unchanged = stored("broken").keys() - differences("unbroken", "broken")
    assert [name for name in unchanged if name.endswith(("kernel", "bias"))] == []
    assert ("policy/encoder/image.camera/conv0/kernel" in stored("broken")) == share
    train(make, "broken", 40, **settings)
    assert differences("unbroken", "broken") == []

    observation = CAMERA.sample()
    action, _ = tfddpg.load("broken").predict(observation)
    assert WHEELS.contains(action)
    assert np.array_equal(action["right"], agent.predict(observation)[0]["right"])
    if share:
        train(make, "unshifted", 40, **settings | {"random_shift": 0})
        assert "policy/encoder/image.camera/conv0/kernel" in differences("unbroken", "unshifted")


@pytest.mark.extended
def test_normalised_rewards_make_the_scale_of_rewards_irrelevant():
    class Loud(Walk):
        def move(self, action):
            reward, *ends = super().move(action)
            return 1024 * reward, *ends

    settings = {"normalize_rewards": True, "preset": "none"}
    quiet, loud = (
        train(env, env.__name__, 150, **settings).predict([[-0.5], [0.5]])[0]
        for env in (Walk, Loud)
    )
    assert abs(quiet[0] - quiet[1]) > 0.01
    assert_allclose(loud, quiet, atol=1e-3)


def test_a_replay_is_refused_only_if_the_run_would_fill_it_beyond_memory():
    wide = spec_of(Spaces(spaces.Box(0, 1, (100_000,))))
    DDPGConfig(buffer_size=10**9, steps=100).check(wide, "Wide")
    with pytest.raises(InputError, match=r"1,000,000,000 steps, at least 800,020\.0 GB"):
        DDPGConfig(buffer_size=10**9, steps=10**9).check(wide, "Wide")


def test_the_action_penalty_counts_from_the_tasks_zero_as_a_share_of_the_largest_action():
    box = spaces.Box(np.float32([-2, 0, -1, 1]), np.float32([2, 10, 3, 5]))
    spec, x = spec_of(Spaces(action=box)), tf.zeros([1, 2])

    def loss(penalty):
        config = DDPGConfig(net_arch=[4], steps=9, action_penalty=penalty)
        agent = make_agent(spec, config)
        put_weights(agent, {"actor/output/kernel": np.zeros((4, 4))})
        put_weights(agent, {"actor/output/bias": np.full(4, np.arctanh(0.5))})
        batch = Batch({"vector": x}, None, None, None, {}, tf.ones(1))
        return float(agent.learner.update_actor(batch, x, 0))

    # The actions are 1, 7.5, 2 and 4. The last cannot be 0, and so counts from its lower bound.
    shares = np.array([1 / 2, 7.5 / 10, 2 / 3, (4 - 1) / (5 - 1)])
    assert loss(0.3) - loss(0) == pytest.approx(0.3 * (shares**2).sum(), rel=1e-5)

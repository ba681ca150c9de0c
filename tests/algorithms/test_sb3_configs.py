"""Each field of the ported configs changes what it should."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import tfddpg
from tests.algorithms.rollouts import entropy_of, prepared_minibatch
from tests.helpers import ENVIRONMENT, ROOT, Eager, put_weights
from tests.probes import Endless, Spaces, Walk
from tfddpg import InputError, SB3AlgorithmBaseConfig, SB3PPOConfig, SB3SACConfig
from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import find_device

BASE = {"policy": "MlpPolicy", "device": "cpu", "batch_size": 12, "learning_rate": 0.0003}
BOTH = pytest.mark.parametrize("kind", [SB3PPOConfig, SB3SACConfig])


def run(kind, env=Walk, **fields):
    quick = {"n_epochs": 1} if kind is SB3PPOConfig else {"learning_starts": 0}
    return Eager(kind.algorithm, env, kind(**quick | fields))


def shapes(learner, suffix="kernel"):
    return {n: a.shape for n, a in learner.arrays().items() if n.endswith(suffix)}


def test_the_fields_and_defaults_are_commonpowers():
    widths, sde = [64, 64], {"use_sde": False, "sde_sample_freq": -1, "gamma": 0.99}
    assert SB3AlgorithmBaseConfig().model_dump() == BASE
    assert SB3PPOConfig().model_dump() == BASE | sde | {
        "policy_kwargs": {
            "net_arch": {"pi": widths, "vf": widths},
            "log_std_init": 0,
            "squash_output": False,
        },
        "n_steps": 24,
        "n_epochs": 10,
        "gae_lambda": 0.95,
        "clip_range": 0.2,
        "ent_coef": 0,
        "clip_range_vf": None,
        "vf_coef": 0.5,
        "max_grad_norm": 0.5,
        "normalize_advantage": True,
    }
    assert SB3SACConfig().model_dump() == BASE | sde | {
        "policy_kwargs": {"net_arch": {"pi": widths, "qf": widths}},
        "train_freq": 24,
        "buffer_size": 1_000_000,
        "learning_starts": 100,
        "tau": 0.005,
        "gradient_steps": 1,
        "target_update_interval": 1,
        "use_sde_at_warmup": False,
    }


def test_train_takes_a_config_whole_and_no_preset_changes_it(capsys):
    config = SB3PPOConfig()
    config.gamma = 0.5
    agent = tfddpg.train("ppo", "CartPole-v1", steps=30, config=[config, {"eval_every": 0}])
    got = agent.config
    assert "no effect" not in capsys.readouterr().err
    assert (agent.time_step, got.gamma, got.batch_size, got.lr_schedule) == (
        48,
        0.5,
        12,
        "constant",
    )


@BOTH
def test_net_arch_shapes_each_network(kind):
    critic = "vf" if kind is SB3PPOConfig else "qf"
    found = shapes(run(kind, policy_kwargs={"net_arch": {"pi": [3], critic: [5, 7]}}))
    first = "weights/critic/" + ("" if critic == "vf" else "1/")
    assert (
        found["policy/actor/layer0/kernel"] == (1, 3) and "policy/actor/layer1/kernel" not in found
    )
    assert found[f"{first}layer1/kernel"] == (5, 7)
    assert shapes(run(kind, policy_kwargs={"net_arch": [9]}))[f"{first}output/kernel"] == (9, 1)
    usual = 64 if critic == "vf" else 256
    assert shapes(run(kind, policy_kwargs={}))[f"{first}layer1/kernel"] == (usual, usual)


@BOTH
def test_policy_decides_whether_an_image_is_convolved(kind):
    def camera():
        return Spaces(spaces.Box(0, 255, (36, 36, 1), np.uint8))

    for policy, features in {
        "MlpPolicy": 36 * 36,
        "CnnPolicy": 512,
        "MultiInputPolicy": 256,
    }.items():
        learner = run(kind, camera, policy=policy)
        assert shapes(learner)["policy/actor/layer0/kernel"] == (features, 64)
        assert any("conv" in name for name in shapes(learner)) == (policy != "MlpPolicy")
    flat = run(kind, camera).agent.policy.network.encoder(
        {"image": tf.fill([1, 1, 36, 36], np.uint8(51))}
    )
    assert_allclose(flat, 0.2, rtol=1e-6)


def test_the_other_policy_kwargs():
    class ReLU:
        """Stands for PyTorch's class, which is known by its name."""

    given = {"activation_fn": ReLU, "ortho_init": False, "share_features_extractor": False}
    usual, changed = run(SB3PPOConfig), run(SB3PPOConfig, policy_kwargs=given)
    assert [r.agent.policy.network.layers.mlp.activation for r in (usual, changed)] == [
        "tanh",
        "relu",
    ]
    assert not changed.config.share_encoder
    for learner, orthogonal in ((usual, True), (changed, False)):
        kernel = learner.arrays()["policy/actor/layer1/kernel"]
        assert np.allclose(kernel.T @ kernel, 2 * np.eye(64), atol=1e-4) == orthogonal
    assert "weights/critic/2/output/kernel" in shapes(
        run(SB3SACConfig, policy_kwargs={"n_critics": 3})
    )


@BOTH
def test_learning_rate_is_the_size_of_adams_first_step(kind):
    learner = run(kind, learning_rate=0.01, batch_size=24)
    before = learner.arrays()["policy/actor/output/bias"]
    learner.learn()
    assert_allclose(abs(learner.arrays()["policy/actor/output/bias"] - before), 0.01, rtol=0.02)


def actions_of(learner, steps):
    learner.collector.collect(steps)
    return np.ravel(learner.envs[0].actions)


def still(low=-100, high=100):
    """An environment whose observation never changes."""
    return lambda: Spaces(spaces.Discrete(1), spaces.Box(low, high, (1,)))


def test_log_std_init_is_in_the_environments_units_and_squash_output_replaces_clipping():
    spread = actions_of(run(SB3PPOConfig, still(), policy_kwargs={"log_std_init": 1.0}), 800).std()
    assert spread == pytest.approx(np.e, rel=0.1)
    sde = {"use_sde": True, "sde_sample_freq": 1}
    clipped = actions_of(run(SB3PPOConfig, still(0, 10), **sde), 200)
    squashed = run(SB3PPOConfig, still(0, 10), policy_kwargs={"squash_output": True}, **sde)
    drawn = squashed.collector.collect(200).record["values"].ravel()
    assert (clipped == 0).mean() == pytest.approx(0.5, abs=0.12)
    assert_allclose(np.ravel(squashed.envs[0].actions), 5 + 5 * np.tanh(drawn), atol=1e-5)


@BOTH
@pytest.mark.parametrize(
    ("fields", "new_noise_at"),
    [
        ({}, range(1, 48)),
        ({"use_sde": True}, [24]),
        ({"use_sde": True, "sde_sample_freq": 10}, [10, 20, 24, 34, 44]),
    ],
)
def test_gsde_keeps_its_noise_until_it_is_drawn_anew(kind, fields, new_noise_at):
    actions = actions_of(run(kind, still(), **fields), 48)
    assert (np.flatnonzero(np.diff(actions)) + 1).tolist() == list(new_noise_at)


def test_gsde_noise_has_the_spread_that_the_loss_assumes():
    learner = run(SB3PPOConfig, still(), use_sde=True, sde_sample_freq=1, n_steps=1000)
    steps, _ = prepared_minibatch(learner).data
    entropy = entropy_of(learner, steps)[0]
    assert np.log(np.std(learner.envs[0].actions) * np.sqrt(2 * np.pi * np.e)) == pytest.approx(
        float(entropy), abs=0.06
    )


def test_learning_starts_and_use_sde_at_warmup():
    fields = {"use_sde": True, "learning_starts": 48}
    uniform = run(SB3SACConfig, still(), **fields)
    assert [bool(uniform.learn()) for _ in range(3)] == [False, True, True]
    actions = np.ravel(uniform.envs[0].actions)
    assert (len(set(actions[:48])), len(set(actions[48:]))) == (48, 1)
    assert (
        len(set(actions_of(run(SB3SACConfig, still(), use_sde_at_warmup=True, **fields), 48))) == 2
    )


def test_ppos_rhythm():
    learner = run(SB3PPOConfig, n_steps=10, batch_size=4, n_epochs=2)
    assert (learner.learn()["policy/updates"], learner.collector.steps) == (2 * 3, 10)


def test_sacs_rhythm_and_replay():
    learner = run(
        SB3SACConfig, train_freq=(5, "step"), gradient_steps=3, buffer_size=7, batch_size=2
    )
    seen, update = [], learner.agent.learner.update
    learner.agent.learner.update = lambda b, n: (seen.append(len(b.reward)), update(b, n))[1]
    learner.learn(2)
    assert (learner.collector.steps, seen, len(learner.arrays()["replay/reward"])) == (
        10,
        [2] * 6,
        7,
    )


@pytest.mark.parametrize(("interval", "moves"), [(1, True), (2, False)])
def test_tau_and_target_update_interval(interval, moves):
    learner, name = run(SB3SACConfig, tau=0.25, target_update_interval=interval), "0/output/bias"
    learner.learn()
    before = learner.arrays()[f"weights/target/critic/{name}"]
    learner.learn()
    online, target = (learner.arrays()[f"weights/{n}/{name}"] for n in ("critic", "target/critic"))
    assert_allclose(target, before + moves * 0.25 * (online - before), rtol=1e-5)


def test_sacs_gamma_discounts_the_target():
    def target(gamma):
        learner = run(SB3SACConfig, Endless, gamma=gamma)
        return learner.learn()["q/target"]

    assert target(0) == 1
    assert target(0.8) - 1 == pytest.approx(2 * (target(0.4) - 1), rel=1e-4)


def test_ppos_gamma_and_gae_lambda_weigh_later_rewards():
    learner = run(SB3PPOConfig, Endless, n_steps=5, gamma=0.5, gae_lambda=0.4)
    put_weights(learner.agent, {"critic/output/bias": [1.0]})
    _, targets = prepared_minibatch(learner).data
    error = 1 + 0.5 * 1 - 1
    assert_allclose(targets.advantage[0, -3:], [error * 1.24, error * 1.2, error], rtol=1e-6)


@cache
def after_learning(**fields):
    """Adam's first moment and the metrics."""
    learner = run(SB3PPOConfig, **{"batch_size": 24, "max_grad_norm": 1e9} | fields)
    metrics = learner.learn()
    moments = {n[20:]: a for n, a in learner.arrays().items() if "adam/mean/" in n}
    return {name: moment / 0.1 for name, moment in moments.items()} | metrics


def test_the_weights_in_ppos_loss():
    usual, value, spread = after_learning(), "critic/output/bias", "actor/log_std"
    assert_allclose(after_learning(vf_coef=2)[value], 4 * usual[value], rtol=1e-5)
    assert_allclose(after_learning(ent_coef=0.3)[spread], usual[spread] - 0.3, atol=1e-5)
    clipped = after_learning(max_grad_norm=0.01).values()
    norm = np.sqrt(sum((g**2).sum() for g in clipped if isinstance(g, np.ndarray)))
    assert norm == pytest.approx(0.01, rel=1e-3)
    assert abs(usual["loss/actor"]) < 1e-6  # minus the mean advantage, and rewards are negative
    assert after_learning(normalize_advantage=False)["loss/actor"] > 0.5


def test_the_clip_ranges_stop_the_gradient_of_what_has_moved_further():
    once, fields = after_learning(learning_rate=0.003), {"n_epochs": 2, "learning_rate": 0.003}
    tight = after_learning(clip_range=1e-7, clip_range_vf=1e-7, **fields)
    loose = after_learning(clip_range=10.0, **fields)
    assert (tight["policy/clipped"], loose["policy/clipped"]) == (pytest.approx(0.5), 0)
    name = "critic/output/bias"
    assert_allclose(tight[name], 0.9 * once[name], rtol=1e-4)
    assert abs(loose[name]) > abs(once[name])


@pytest.mark.extended
@pytest.mark.exhaustive
def test_device_places_the_variables_of_a_run_and_of_a_loaded_policy():
    program = """
import tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import tfddpg
config = [tfddpg.SB3PPOConfig(device="cpu:1"), {"eval_every": 0, "progress": False}]
trained = tfddpg.train("ppo", "CartPole-v1", steps=24, dir="run", config=config)
for agent in (trained, tfddpg.load("run", device="cpu")):
    print(*{block.variable.device[-5:] for block in agent.policy.network.weights.values()})
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=ENVIRONMENT | {"PYTHONPATH": str(ROOT)}, capture_output=True)
    assert done.stdout.split() == [b"CPU:1", b"CPU:0"], done.stderr


def test_cuda_falls_back_to_the_cpu_and_gpu_does_not(capsys):
    cpu, gpu = "/device:CPU:0", "/device:GPU:0"
    assert [find_device(n, [cpu, gpu]) for n in ("cuda", "gpu:0", "cpu")] == [gpu, gpu, cpu]
    assert find_device("cuda", [cpu]) is None and "runs on the CPU" in capsys.readouterr().err
    for name, present in (("gpu", [cpu]), ("cuda:1", [cpu, gpu])):
        with pytest.raises(InputError, match="sees only cpu:0"):
            find_device(name, present)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SB3PPOConfig(n_step=3), "Did you mean n_steps"),
        (lambda: SB3PPOConfig(gamma=1.5), "less than or equal to 1"),
        (lambda: setattr(SB3PPOConfig(), "gamma", 2), "less than or equal to 1"),
        (lambda: SB3PPOConfig(device="my gpu"), "name of a device"),
        (lambda: SB3PPOConfig(policy_kwargs={"net_arc": []}), "Did you mean net_arch"),
        (lambda: SB3PPOConfig(policy_kwargs={"net_arch": {"qf": []}}), "with pi and vf"),
        (lambda: SB3PPOConfig(policy_kwargs={"squash_output": True}), "and use_sde=true"),
        (lambda: SB3SACConfig(train_freq=(1, "episode")), "count steps"),
        (lambda: {"net_arch": [8], "policy_kwargs": {"net_arch": [4]}}, "Give one of them"),
        (SB3SACConfig, 'Call tfddpg.train."sac"'),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        tfddpg.train("ppo", Walk, config=make())

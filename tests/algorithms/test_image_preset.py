"""What DDPG, TD3 and SAC make of images when nothing is set, and their convolutions on a CPU."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

import tfddpg
from tests.helpers import differences, made, new_settings, stored, train
from tests.probes import Spaces
from tfddpg.algorithms.registry import config_class, make_policy
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.normalisers import PixelNormaliser
from tfddpg.runtime.backend import tf


def camera(*shape):
    return partial(Spaces, spaces.Box(0, 255, shape, np.uint8))


def seen_as(algorithm, shape, name="Camera", typed=None, **explicit):
    spec = spec_of(made(camera(*shape)))
    config = new_settings(config_class(algorithm), name, spec, explicit, typed=typed)
    return config, Preprocessor(spec.solo.observation, config).columns["image"].shape


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
@pytest.mark.parametrize(
    ("shape", "inputs", "shift"),
    [
        ((480, 640, 3), (3, 48, 48), 2),
        ((3, 40, 200), (3, 40, 48), 2),
        ((24, 24), (1, 24, 24), 1),
        ((10, 10, 4), (4, 10, 10), 0),
    ],
)
def test_any_image_is_brought_to_a_size_for_a_cpu(algorithm, shape, inputs, shift):
    config, found = seen_as(algorithm, shape)
    assert (found, config.random_shift) == (inputs, shift)
    assert (config.action_repeat, config.frame_stack, config.wrappers) == (1, 1, ())


@pytest.mark.parametrize("own", [{"encoder": "(object)"}, {"policy": "MlpPolicy"}])
def test_a_users_own_network_gets_the_images_whole(own):
    assert seen_as("ddpg", (84, 84, 3), **own)[1] == (3, 84, 84)


def test_car_racing_is_held_and_stacked_only_as_the_bare_task():
    config, inputs = seen_as("ddpg", (96, 96, 3), "CarRacing-v3", "CarRacing-v3")
    assert config.action_repeat > 1 and inputs[0] == config.frame_stack > 1 and not config.wrappers
    assert config.noise_schedule[-1][1] > 0
    config, inputs = seen_as("ddpg", (4, 96, 96), "CarRacing-v3")
    assert (config.action_repeat, inputs[0]) == (1, 4)


@pytest.mark.extended
@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
@pytest.mark.parametrize("shared", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_a_plain_graph_learns_what_one_compiled_program_does(algorithm, shared, monkeypatch):
    settings = {"learning_starts": 10, "train_freq": 2, "batch_size": 4, "share_encoder": shared}
    settings |= {"learning_rate": 1e-4, "max_grad_norm": 0.1}
    # XLA and TensorFlow's own kernels draw different numbers from one key.
    monkeypatch.setattr(tf.random, "stateless_normal", lambda shape, _: tf.fill(shape, 0.5))
    train(camera(50, 50, 3), "plain", 12, algorithm, **settings)
    monkeypatch.setattr("tfddpg.agents.agent.stays_outside_loops", lambda _: False)
    train(camera(50, 50, 3), "compiled", 12, algorithm, **settings)
    assert differences("plain", "compiled")
    plain, compiled = stored("plain"), stored("compiled")
    for name in (name for name in plain if "_adam/mean" in name):
        assert np.abs(plain[name] - compiled[name]).max() <= 0.01 * np.abs(plain[name]).max(), name


@pytest.mark.parametrize("capable", [False, pytest.param(True, marks=pytest.mark.extended)])
def test_a_cpu_convolves_in_bfloat16_only_if_it_has_that(capable, monkeypatch, capsys):
    for module in ("nn.conv", "runtime.devices"):
        monkeypatch.setattr(f"tfddpg.{module}.cpu_has_bfloat16", lambda: capable)
    settings = {"learning_starts": 10, "batch_size": 2, "learning_rate": 1e-4}
    train(camera(16, 16), "single", 10, **settings)
    train(camera(16, 16), "mixed", 10, mixed_precision=True, **settings)
    assert bool(differences("single", "mixed")) == capable
    assert ("without bfloat16" in capsys.readouterr().err) != capable
    single, mixed = stored("single"), stored("mixed")
    for name in (name for name in single if name.startswith("policy")):
        assert mixed[name].dtype == np.float32
        assert mixed[name] == pytest.approx(single[name], abs=0.003)


def test_a_task_seen_through_a_camera_does_not_get_the_preset_for_its_vectors():
    assert seen_as("sac", (500, 500, 3), "Pendulum-v1") == seen_as("sac", (500, 500, 3))


@pytest.mark.parametrize("shape", [(96, 96), (45, 47), (33, 18), (9, 9)])
def test_the_encoder_sees_every_corner(shape):
    """CarRacing shows the car's speed in its last rows."""
    config, inputs = seen_as("ddpg", shape)
    encoder = make_policy("ddpg", spec_of(made(camera(*shape))), config).network.encoder
    images = np.full((5, *inputs), 200, np.uint8)
    images[range(4), 0, [0, 0, -1, -1], [0, -1, 0, -1]] = 0
    features = encoder({"image": tf.constant(images)}).numpy()
    assert (np.abs(features[:4] - features[4]).max(axis=1) > 1e-4).all()


@pytest.mark.parametrize("players", [(), (2,)])
def test_each_pixel_is_standardised_by_its_own_moments_and_a_background_vanishes(players):
    rng = np.random.default_rng(0)
    images = np.broadcast_to(rng.integers(256, size=(1, 3, 3)), (40, *players, 1, 3, 3)).copy()
    images[..., 0, :] = rng.integers(256, size=images[..., 0, :].shape)
    valid, normaliser = rng.random(40) < 0.7, PixelNormaliser(9)
    for part in np.s_[:15], np.s_[15:]:
        normaliser.update(tf.constant(images[part], tf.uint8), tf.constant(valid[part]))
    seen = images[valid].reshape(-1, 1, 3, 3)
    standard = (images - seen.mean(0)) / np.sqrt(seen.var(0) + seen.var(0).mean())
    found = normaliser(tf.constant(images, tf.uint8)).numpy()
    assert found == pytest.approx(0.5 + 0.25 * standard, abs=1e-5)
    assert found[..., 1:, :] == pytest.approx(0.5, abs=1e-5)


@pytest.mark.extended
@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_the_fast_preset_on_atari_resumes_bit_for_bit_and_plays_its_own_frames(algorithm):
    config = {"preset": "fast", "num_envs": 2, "subprocesses": 0, "features_dim": 8}
    config |= {"eval_every": 0, "progress": False, "batch_size": 16}
    config |= {"n_steps": 16} if algorithm == "ppo" else {"learning_starts": 64, "train_freq": 16}
    for folder, steps in ("whole", 192), ("parts", 96), ("parts", 192):
        agent = tfddpg.train(algorithm, "ALE/Pong-v5", steps=steps, dir=folder, config=config)
    assert not differences("whole", "parts")
    assert agent.config.normalize_pixels and agent.config.resize == (42, 42)
    env = agent.make_env()
    assert agent.predict(env.reset(seed=0)[0])[0] in env.action_space

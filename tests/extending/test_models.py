"""Keras layers of a user's own as the encoder, torso or head of an actor or a critic."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfddpg
from tests.conformance.suite import BY_HAND, acts, probe
from tests.helpers import differences, stored
from tests.probes import Choice, Walk
from tfddpg import DDPGConfig, InputError
from tfddpg.algorithms.registry import config_class
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.network import Network
from tfddpg.nn.weights import VariableState
from tfddpg.runtime.backend import tf

layers = keras.layers
SEEN = np.linspace(-1, 1, 5)[:, None]


def noisy():
    return keras.Sequential([layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.25)])


def head(outputs):
    return layers.Dense(outputs)


def train(algorithm, folder, steps, models, kind=Walk, **settings):
    config = {**config_class(algorithm).probe_preset, "eval_every": 0, "progress": False}
    env = probe(kind, algorithm)
    return tfddpg.train(
        algorithm, env, steps=steps, dir=folder, config=config | settings, models=models
    )


def network(role, model, members=None, **settings):
    config = DDPGConfig(net_arch=[], **{role: "(object)"}, **settings)
    config.models[role] = model
    return Network(
        "actor", Preprocessor.of(spec_of(Walk()).solo, config), config, 1, members=members
    )


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("td3", {}),
        *(pytest.param(n, {}, marks=BY_HAND) for n in ("sac", "maddpg", "mappo", "selfplay")),
        pytest.param("ppo", {"recurrent": True, "gru_size": 4, "use_sde": True}, marks=BY_HAND),
    ],
)
def test_every_part_trains_is_saved_and_resumes_exactly(algorithm, settings):
    own = {"encoder": lambda: layers.Dense(3), "torso": noisy, "head": head}
    models = {"actor": own, "critic": own}
    agent = train(algorithm, "unbroken", 160, models, **settings)
    train(algorithm, "broken", 120, models, **settings)
    earlier, changed = stored("broken"), differences("unbroken", "broken")
    kinds = ("/keras/", "/torso/", "/keras_head/")
    ours = [
        n for n in earlier if n.startswith(("policy", "weights")) and any(k in n for k in kinds)
    ]
    learnt = [n for n in ours if "step-" not in n and "spare" not in n and not n.endswith("calls")]
    assert {kind for kind in kinds for name in learnt if kind in name} == set(kinds)
    assert any("/frozen/" in name for name in learnt) and set(learnt) <= set(changed)
    train(algorithm, "broken", 160, models, **settings)
    assert differences("unbroken", "broken") == []
    loaded = tfddpg.load("broken", models={"actor": own})  # acting needs no critic
    assert np.array_equal(acts(loaded, SEEN), acts(agent, SEEN))


def test_a_torso_with_dropout_learns_and_exports_and_its_run_asks_for_it_by_name(command):
    def torso():
        return keras.Sequential([layers.Dense(32, "relu"), layers.Dropout(0.05)])

    agent = train("ddpg", "run", 1200, {"actor": torso, "critic": torso}, Choice)
    assert_allclose(agent.predict([[-1.0], [1.0]])[0], [[-1], [1]], atol=0.1)
    tfddpg.export("run", "savedmodel", "policy", models={"actor": torso}, batch_size=50)
    with pytest.raises(InputError, match=r'models=\{"actor_torso"'):
        tfddpg.load("run")
    with pytest.raises(InputError, match=r'models=\{"critic_torso"'):
        tfddpg.load("run", models={"actor": torso}).q_values([1.0], [1.0])
    with pytest.raises(InputError, match="--set critic_torso=FILE"):
        train("ddpg", "run", 1300, {"actor": torso}, Choice)
    assert command("inspect", "run")[0] == command("report", "run", "--out", "page.html")[0] == 0


def test_dropout_is_on_only_in_training_and_draws_anew_for_each_call_and_member():
    net, ones = network("actor_torso", lambda: layers.Dropout(0.25), members=2), tf.ones([4000, 1])
    call = tf.function(lambda training: net.layers(ones, training)["latent"], jit_compile=True)
    first, second = call(True).numpy(), call(True).numpy()
    assert_allclose(np.unique(first), [0, 1 / 0.75])
    masks = np.concatenate([first, second])[..., 0] == 0
    assert_allclose(masks.mean(axis=1), 0.25, atol=0.03)
    assert_allclose(np.corrcoef(masks), np.eye(4), atol=0.06)
    assert (call(False).numpy() == 1).all()


@pytest.mark.parametrize(
    ("role", "settings", "learns"),
    [
        ("actor_torso", {}, True),
        ("actor_encoder", {}, True),
        ("encoder", {}, False),
        ("encoder", {"training_mode": True}, True),
    ],
)
def test_batch_normalisation_learns_by_its_momentum_and_in_an_encoder_on_request(
    role, settings, learns
):
    model = layers.BatchNormalization(momentum=0.9)
    net, x = network(role, model, **settings), {"vector": tf.constant([[1.0], [5.0]])}
    net(x)
    net(x, training=True)
    arrays = VariableState(net.weights).state().arrays
    mean, variance = (a for name, a in arrays.items() if "/frozen/" in name)
    assert_allclose([mean, variance], [[0.3], [0.9 + 0.4]] if learns else [[0], [1]], rtol=1e-5)
    assert model.moving_mean.numpy() == 0


def test_twin_critics_from_a_function_start_different():
    arrays = VariableState(network("actor_torso", noisy, members=2).weights).state().arrays
    assert not np.allclose(arrays["actor/torso/0/0"], arrays["actor/torso/1/0"])


def in_numpy():
    def call(x):
        return tf.ensure_shape(tf.numpy_function(np.sin, [x], tf.float32), x.shape)

    return layers.Lambda(call, output_shape=lambda shape: shape)


@pytest.mark.parametrize(
    ("algorithm", "models", "settings", "message"),
    [
        (
            "ddpg",
            {"actor_head": layers.Dense(3)},
            {},
            r"actor_head should give .* \[B, 1\].*\(2, 3\)",
        ),
        ("ppo", {"critic": {"head": layers.Dense(2)}}, {}, r"critic_head should give .* \[B, 1\]"),
        (
            "sac",
            {"critic": layers.Lambda(tf.reduce_sum)},
            {},
            "critic_torso should give one tensor",
        ),
        ("ddpg", {"actor": layers.Conv2D(2, 3)}, {}, "actor_torso must take float32 inputs"),
        ("ddpg", {"critic": in_numpy}, {}, "critic_torso cannot be compiled"),
        ("ppo", {"encoder": in_numpy}, {}, "encoder cannot be compiled"),
        ("ddpg", {"actor": {"tail": noisy}}, {}, "not 'actor_tail'"),
        ("ddpg", {"actor": noisy, "actor_torso": noisy}, {}, "actor_torso twice"),
        ("ddpg", {"actor": 3}, {}, "actor_torso should be a Keras model"),
        (
            "ddpg",
            dict.fromkeys(["encoder", "actor_encoder", "critic_encoder"], noisy),
            {},
            "no use",
        ),
        ("muzero", {"actor": noisy}, {}, "Unknown setting 'actor_torso'"),
        ("mappo", {"critic_head": head}, {"value_norm": "popart"}, "popart"),
    ],
)
def test_a_part_that_will_not_do_is_refused_by_name_before_training(
    algorithm, models, settings, message, tmp_path
):
    with pytest.raises(InputError, match=message):
        train(algorithm, "run", 200, models, **settings)
    assert not list(tmp_path.glob("run/*-0"))

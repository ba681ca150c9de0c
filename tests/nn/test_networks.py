from typing import get_args

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from tfddpg import DDPGConfig, InputError
from tfddpg.core.config import Activation, NetworkSettings
from tfddpg.envs.adapters.gym_spaces import from_gymnasium
from tfddpg.nn import weights
from tfddpg.nn.activations import ACTIVATIONS, activate
from tfddpg.nn.conv import Conv
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.snapshot import Snapshot
from tfddpg.nn.weights import Param, Scope, VariableState, constant, soft_update
from tfddpg.ops.normalisers import RunningMeanStd
from tfddpg.runtime.backend import tf


def filled(**values):
    scope = Scope(0, "net")
    scope.declare({name: Param((1,), constant(value)) for name, value in values.items()})
    return scope.blocks


def arrays(blocks):
    return VariableState(blocks).state().arrays


def mlp(name="net", seed=0, widths=(80, 80), **settings):
    scope = Scope(seed, name)
    return MLP(scope, 3, widths, 2, NetworkSettings(**settings)), scope.blocks


def test_a_target_closes_the_share_tau_of_the_gap():
    target = filled(w=0)
    soft_update(target, filled(w=1), 0.1)
    assert_allclose(arrays(target)["net/w"], [0.1])


def test_a_name_and_a_seed_decide_the_first_weights():
    first = arrays(mlp()[1])["net/layer1/kernel"]
    assert np.array_equal(first, arrays(mlp()[1])["net/layer1/kernel"])
    assert not np.array_equal(first, arrays(mlp(seed=1)[1])["net/layer1/kernel"])
    assert not np.array_equal(first, arrays(mlp("twin")[1])["twin/layer1/kernel"])


def test_packing_does_not_show_in_what_is_saved(monkeypatch):
    packed, packed_blocks = mlp()
    monkeypatch.setattr(weights, "PACKED_SIZE", 0)
    loose, loose_blocks = mlp(seed=1)
    assert (len(packed_blocks), len(loose_blocks)) == (2, 6)
    VariableState(loose_blocks).restore(VariableState(packed_blocks).state())
    assert_allclose(loose(tf.ones([1, 3])), packed(tf.ones([1, 3])))
    with pytest.raises(InputError, match=r"net/layer0/kernel is \(3, 80\) there and \(3, 4\) here"):
        VariableState(mlp(widths=[4])[1]).restore(VariableState(packed_blocks).state())


def test_adam_follows_the_papers_algorithm_with_epsilon_after_the_bias_correction():
    blocks = filled(w=1)
    adam = Adam(blocks, 0.1, epsilon=0.5)
    w, m, v = 1.0, 0.0, 0.0
    for t, g in enumerate([0.3, -2.0, 1.0], 1):
        adam.apply([tf.constant([g])])
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        w -= 0.1 * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 0.5)
    assert_allclose(arrays(blocks)["net/w"], [w], rtol=1e-6)


def test_gradients_are_clipped_by_their_joint_norm(monkeypatch):
    monkeypatch.setattr(weights, "PACKED_SIZE", 0)
    adam = Adam(filled(a=0, b=0), 0.1, max_grad_norm=1.0)
    adam.apply([tf.constant([3.0]), tf.constant([4.0])])
    state = arrays(adam.variables)
    assert_allclose([state["mean/net/a"], state["mean/net/b"]], [[0.06], [0.08]], rtol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"layer_norm": True}, *({"activation": name} for name in list(ACTIVATIONS)[1:])],
)
def test_the_numpy_copy_computes_what_the_graph_does(settings):
    rng, (net, blocks), moments = (
        np.random.default_rng(0),
        mlp(widths=(96, 96), **settings),
        RunningMeanStd(3),
    )
    for block in blocks.values():
        block.variable.assign(rng.normal(0, 0.2, block.variable.shape))
    moments.update(tf.constant(rng.normal(5, 0.1, (9, 3))), tf.ones(9, tf.bool))
    host, x = Snapshot(net, moments), rng.normal(5, 1, (7, 3)).astype(np.float32)
    assert host.load([part.numpy() for part in host.snapshot(tf.ones(1))]) == [1]
    assert_allclose(host(x)["output"], net(moments.standardise(x)), rtol=1e-4, atol=1e-5)
    assert not np.allclose(mlp(**settings)[0](x), mlp()[0](x)) or not settings


def encoder(space, **settings):
    config = DDPGConfig(**settings)
    preprocessor = Preprocessor(from_gymnasium(space, "it"), config)
    return Encoder(Scope(0, "encoder"), preprocessor, config, None), preprocessor


@pytest.mark.parametrize("shape", [(8, 8), (9, 200, 3), (35, 35), (36, 36), (480, 640, 3)])
def test_any_image_size_gets_convolutions_that_fit_and_stay_small(shape):
    net, preprocessor = encoder(spaces.Box(0, 255, shape, np.uint8))
    assert net({"image": tf.zeros([2, *preprocessor.columns["image"].shape], tf.uint8)}).shape == (
        2,
        512,
    )
    assert sum(array.size for array in arrays(net.blocks).values()) < 9e6


def test_84x84_gets_dqns_layers():
    image = spaces.Box(0, 255, (84, 84, 4), np.uint8)
    assert encoder(image, features_dim=0)[0].size == 7 * 7 * 64
    assert encoder(image, features_dim=0, conv_padding="same")[0].size == 11 * 11 * 64
    assert encoder(image, features_dim=0, conv_layers=[(5, 4, 4)])[0].size == 21 * 21 * 5


def test_images_are_scaled_by_their_bounds():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 1, 16, 16), np.uint8)
    from_bytes = encoder(spaces.Box(0, 255, (16, 16), np.uint8))[0]({"image": tf.constant(pixels)})
    floats = tf.constant(pixels / 127.5 - 1, tf.float32)
    assert_allclose(
        encoder(spaces.Box(-1, 1, (16, 16)))[0]({"image": floats}), from_bytes, atol=1e-5
    )


@pytest.mark.parametrize(
    ("side", "stride", "height", "width"),
    [(8, 4, 20, 16), (4, 2, 6, 10), (4, 2, 7, 6), (3, 2, 8, 8)],
)
def test_a_strided_convolution_is_the_sum_over_each_window(side, stride, height, width):
    scope = Scope(0, "conv")
    conv = Conv(scope, 3, (5, side, stride), "valid", False)
    x = np.random.default_rng(0).normal(size=(2, height, width, 3)).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(x, (side, side), (1, 2))
    kernel = arrays(scope.blocks)["conv/kernel"]
    expected = np.einsum("bhwcij,ijcf->bhwf", windows[:, ::stride, ::stride], kernel)
    assert_allclose(conv.linear(tf.constant(x)), expected, atol=1e-5)


def test_each_activation_is_kerass_and_can_be_set():
    import keras

    x = np.linspace(-6, 6, 25, dtype=np.float32)
    options = {"gelu": {"approximate": True}, "leaky_relu": {"negative_slope": 0.01}}
    assert set(ACTIVATIONS) == set(get_args(Activation))
    for name in ACTIVATIONS:
        expected = keras.activations.get(name)(x, **options.get(name, {}))
        assert activate(name, x).dtype == np.float32
        for found in (activate(name, x), activate(name, tf.constant(x))):
            assert_allclose(found, expected, atol=1e-5, err_msg=name)


def test_a_scope_that_is_declared_twice_is_refused():
    scope = Scope(0, "actor")
    MLP(scope, 3, [4], 2, NetworkSettings())
    with pytest.raises(InputError, match="actor are declared twice"):
        MLP(scope, 3, [4], 2, NetworkSettings())

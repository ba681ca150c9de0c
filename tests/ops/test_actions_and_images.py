import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tfddpg import InputError
from tfddpg.core.config import ObservationSettings
from tfddpg.envs.adapters.gym_spaces import from_gymnasium
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import BoxActions, require_bounded
from tfddpg.ops.augment import random_shift
from tfddpg.runtime.backend import tf


def ours(space):
    return from_gymnasium(space, "it")


def test_minus_one_is_low_and_one_is_high_in_each_dimension():
    box = BoxActions(ours(spaces.Box(np.float32([0, -3, 5]), np.float32([10, 1, 5]))))
    got = box.to_env(np.float32([[-1] * 3, [0] * 3, [1] * 3]))[""]
    assert_array_equal(got[:, 0], [[0, -3, 5], [5, -1, 5], [10, 1, 5]])
    assert_allclose(box.from_units(np.array([2.5, 1, 5])), [-0.5, 1, 0])


@given(st.floats(-1e6, 1e6, width=32), st.floats(0.5, 1e6, width=32), st.floats(-2, 2))
def test_actions_always_lie_in_the_space(low, width, action):
    space = spaces.Box(low, float(np.float32(low + width)), (1,))
    assert space.contains(BoxActions(ours(space)).to_env(np.float32([[action]]))[""][0, 0])


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_unbounded_actions_are_refused(bound):
    with pytest.raises(InputError, match="finite"):
        require_bounded(ours(spaces.Box(-1, bound, (2,))), "DDPG", "it")


def prepared(image, **settings):
    space = spaces.Box(0, 255 if image.dtype == np.uint8 else 1, image.shape, image.dtype)
    preprocessor = Preprocessor(ours(space), ObservationSettings(**settings))
    result = preprocessor({"": image[None, None]}, None)["image"][0]
    assert (result.shape, result.dtype.name) == preprocessor.columns["image"]
    return result


RGB = np.random.default_rng(0).integers(0, 256, (3, 20, 24), np.uint8)


def test_every_layout_becomes_the_same_planes():
    last = RGB.transpose(1, 2, 0)
    assert_array_equal(prepared(RGB), RGB)
    assert_array_equal(prepared(last), RGB)
    assert_array_equal(prepared(RGB[0]), RGB[:1])
    assert_array_equal(prepared(np.stack([last, last // 2])), np.concatenate([RGB, RGB // 2]))
    assert_allclose(prepared(last / 255), RGB / 255, rtol=1e-6)
    assert prepared(np.zeros((20, 20, 20), np.uint8), channels="first").shape == (20, 20, 20)
    assert prepared(np.zeros((16, 18, 30), np.uint8), channels="last").shape == (30, 16, 18)


def test_crop_then_grey_then_resize():
    got = prepared(RGB, crop=(2, 4, 16, 18), greyscale=True, resize=(8, 6))
    grey = np.tensordot([0.299, 0.587, 0.114], RGB[:, 2:18, 4:22], 1)
    assert_allclose(got[0], grey.reshape(8, 2, 6, 3).mean(axis=(1, 3)), atol=0.501)


@given(st.integers(1, 50), st.integers(1, 50))
def test_resizing_to_any_size_keeps_the_mean(height, width):
    image = RGB.astype(np.float32) / 255
    assert prepared(image, resize=(height, width)).mean() == pytest.approx(image.mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crop": (10, 0, 11, 5)}, "20 high and 24 wide"),
        ({"greyscale": True}, "has 4 channels"),
        ({"image_keys": "camera"}, "the observation has observation"),
    ],
)
def test_image_settings_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        prepared(np.zeros((20, 24, 4), np.uint8), **settings)


def test_sensors_are_flattened_beside_images_and_stacked_oldest_first():
    space = spaces.Dict(
        camera=spaces.Box(0, 255, (8, 8), np.uint8),
        gear=spaces.Discrete(3, start=-1),
        table=spaces.Box(0, 9, (2, 2)),
    )
    preprocessor = Preprocessor(ours(space), ObservationSettings(frame_stack=2))

    def seen(n, gear):
        parts = {"camera": np.full((8, 8), n, np.uint8), "gear": gear, "table": np.full((2, 2), n)}
        return {name: np.array(value)[None, None] for name, value in parts.items()}

    first = preprocessor(seen(5, -1), None)
    second = preprocessor(seen(7, 1), first)
    assert first["vector"].tolist() == [[1, 0, 0, 5, 5, 5, 5] * 2]
    assert second["vector"].tolist() == [[1, 0, 0, 5, 5, 5, 5, 0, 0, 1, 7, 7, 7, 7]]
    assert second["image.camera"][0, :, 0, 0].tolist() == [5, 7]


def test_random_shift_is_a_crop_of_the_edge_padded_image_and_reaches_every_offset():
    shift = tf.function(random_shift, jit_compile=True)
    shifted = shift(tf.constant(np.stack([RGB] * 100)), 1, tf.constant([1, 2])).numpy()
    padded = np.pad(RGB, [(0, 0), (1, 1), (1, 1)], mode="edge")
    crops = {padded[:, y : y + 20, x : x + 24].tobytes() for y in range(3) for x in range(3)}
    assert {image.tobytes() for image in shifted} == crops

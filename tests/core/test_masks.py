import numpy as np
import pytest
from gymnasium import spaces

from tfddpg.core.masks import Masks
from tfddpg.core.spaces import BadValueError
from tfddpg.envs.adapters.gym_spaces import from_gymnasium

PAIR = spaces.MultiDiscrete([2, 3])
MIXED = spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1), c=spaces.Discrete(3))
FLAT = [1, 0, 0, 1, 1]


def masks(space):
    return Masks(from_gymnasium(space, "the space"))


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (spaces.Discrete(5), np.float32(FLAT), FLAT),
        (PAIR, FLAT, FLAT),
        (PAIR, (np.int8([1, 0]), np.int8([0, 1, 1])), FLAT),
        (PAIR, [[True, False], [False, True, True]], FLAT),
        (spaces.MultiBinary(2), np.array([[1, 0], [1, 1]]), [1, 0, 1, 1]),
        (MIXED, FLAT, FLAT),
        (MIXED, {"c": [0, 1, 1], "b": None, "a": [1, 0]}, FLAT),
        (MIXED, {"c": [0, 1, 1]}, [1, 1, 0, 1, 1]),
        (spaces.Tuple(MIXED.values()), ([1, 0], None, [0, 1, 1]), FLAT),
    ],
)
def test_flat_and_nested_spellings(space, mask, expected):
    assert masks(space).read(mask).tolist() == list(map(bool, expected))


@pytest.mark.parametrize(
    "mask", [[FLAT] * 2, np.array([FLAT] * 2), (np.array([[1, 0]] * 2), np.array([[0, 1, 1]] * 2))]
)
def test_a_batch(mask):
    assert np.array_equal(masks(PAIR).read(mask, (2,)), [FLAT] * 2)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([1, 1], "5 zeros and ones"),
        ({"d": [1]}, "5 zeros and ones"),
        ("10011", "5 zeros and ones"),
        ([0, -np.inf, 0, 0, 0], "holds -inf"),
    ],
)
def test_other_masks_are_refused(mask, message):
    with pytest.raises(BadValueError, match=message):
        masks(MIXED).read(mask)


def test_each_choice_needs_an_option():
    assert not masks(PAIR).is_stuck(np.array(FLAT, bool))
    assert masks(PAIR).is_stuck(np.array([FLAT, [1, 1, 0, 0, 0]], bool))


def test_a_tuple_with_a_mask_for_each_observation_is_not_transposed():
    rows = ([0, 1, 0], [0, 0, 1], [1, 0, 0])
    assert np.array_equal(masks(spaces.Discrete(3)).read(rows, (3,)), rows)
    assert np.array_equal(masks(PAIR).read((FLAT, FLAT), (2,)), [FLAT] * 2)

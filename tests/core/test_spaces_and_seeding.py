import json

import numpy as np
import pytest
from gymnasium import spaces

from tfddpg import InputError
from tfddpg.core.seeding import Draws, episode_seed
from tfddpg.core.spaces import BadValueError, Space
from tfddpg.envs.adapters.gym_spaces import from_gymnasium

NESTED = spaces.Dict(
    arm=spaces.Tuple([spaces.Box(np.float32([-np.inf, 0]), 2), spaces.Discrete(3, start=-1)]),
    flags=spaces.MultiBinary(2),
    gears=spaces.MultiDiscrete([2, 3]),
)


def test_a_space_survives_strict_json():
    space = from_gymnasium(NESTED, "it")
    back = Space.from_json(json.loads(json.dumps(space.to_json(), allow_nan=False)))
    assert list(back.leaves) == ["arm.0", "arm.1", "flags", "gears"]
    assert back.leaves["arm.0"].low.tolist() == [-np.inf, 0]
    assert str(back.leaves["arm.1"]) == "Discrete(3, start=-1)"


def test_join_undoes_split():
    space = from_gymnasium(NESTED, "it")
    value = {"arm": ("a", "b"), "flags": "c", "gears": "d"}
    assert space.join(space.split(value, "it")) == value
    with pytest.raises(BadValueError, match="'flags'"):
        space.split({"arm": (1, 2)}, "it")


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.Box(0, 1, (40,)), np.full(40, np.nan), "NaN"),
        (spaces.Box(0, 1, (1,), np.float64), [1e300], "finite"),
        (spaces.Box(0, 1, (2,)), [[0, 0]], r"shape \(2,\), but has \(1, 2\)"),
        (spaces.Box(0, 255, (1,), np.uint8), [0.5], "uint8, but holds 0.5"),
        (spaces.Box(0, 255, (1,), np.uint8), [256], "uint8, but holds 256"),
        (spaces.Box(0, 255, (2, 2), np.uint8), np.eye(2), "floats up to 1"),
        (spaces.Discrete(3, start=-1), 2, "should lie in"),
        (spaces.Discrete(3), None, "numbers"),
    ],
)
def test_values_that_do_not_fit_are_described(space, value, message):
    with pytest.raises(BadValueError, match=message):
        from_gymnasium(space, "it").read(value, "it")


def test_an_unsupported_space_is_named():
    with pytest.raises(InputError, match="Text"):
        from_gymnasium(spaces.Dict(note=spaces.Text(3)), "the observation space")


def test_neighbouring_seeds_share_no_episode():
    seeds = [
        episode_seed(seed, stream, env, episode)
        for seed in range(4)
        for stream in ("episode", "evaluation")
        for env in range(4)
        for episode in range(20)
    ]
    assert len(set(seeds)) == len(seeds)


def test_an_environments_noise_depends_on_neither_the_order_of_calls_nor_its_neighbours():
    draws = Draws(0, "noise", 2)
    in_order = np.array([draws.at(tick, 3) for tick in range(2000)])
    assert np.array_equal(Draws(0, "noise", 2).at(700, 1), in_order[700, :1])
    assert len(np.unique(in_order[..., 0])) > 5990
    assert (in_order.mean(), in_order.std()) == pytest.approx((0, 1), abs=0.03)

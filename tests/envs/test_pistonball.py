"""PettingZoo's pistonball, whose twenty agents see images."""

import numpy as np
import pytest

from tests.helpers import new_settings
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.envs.adapters.instance import name_of, spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.nn.inputs import Preprocessor

ID, BALL = "butterfly/pistonball-v6", (65, 159, 221)


@pytest.fixture(scope="module")
def env():
    return EnvSource(ID).make({}, None)


def settings(env, typed=ID, **explicit):
    return new_settings(MAPPOConfig, name_of(env), spec_of(env), explicit, typed=typed)


def test_the_agents_see_the_ball_and_their_own_moves(env):
    top, _, height, _ = settings(env).crop
    before, _ = env.env.reset(seed=0)
    # A piston's rod has the ball's colour too, so count the pixels above the highest of them.
    ball = (before["piston_18"][top : top + height - 40] == BALL).all(axis=-1).sum()
    assert ball == pytest.approx(np.pi * 40**2, rel=0.1)
    after, *_ = env.env.step(dict.fromkeys(before, np.float32([1])))
    assert (after["piston_3"] != before["piston_3"]).any()


def test_the_preset_stores_a_small_image_for_each_agent(env):
    (group,) = spec_of(env).groups
    (column,) = Preprocessor(group.observation, settings(env)).columns.values()
    assert np.prod(column.shape) == 12 * 9 * 3


@pytest.mark.parametrize("own", [{"typed": "mine.py:make"}, {"encoder": "mine.py:net"}])
def test_images_that_pass_through_a_users_code_are_not_cropped(env, own):
    config = settings(env, **own)
    assert (config.crop, config.resize, config.max_image_side) == (None, None, 64)

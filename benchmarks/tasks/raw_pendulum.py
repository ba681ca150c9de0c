"""A user's copy of Pendulum, in awkward units. Its returns are a thousandth of the usual ones."""

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv

SCALE, OFFSET = np.float32([3e4, 1e-6, 1e3]), np.float32([1e5, 0, 0])


def make() -> gym.Env:
    """No preset knows it."""
    env = gym.wrappers.TimeLimit(PendulumEnv(), 200)
    high = SCALE * env.observation_space.high
    space = gym.spaces.Box(OFFSET - high, OFFSET + high)
    env = gym.wrappers.TransformObservation(env, lambda x: OFFSET + SCALE * x, space)
    return gym.wrappers.TransformReward(env, lambda reward: reward / 1000)


gym.register("RawPendulum-v0", make)

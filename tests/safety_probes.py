"""Tiny tasks with costs."""

import gymnasium as gym
import numpy as np

from tfddpg.envs.tensor.env import TensorFlowEnv
from tfddpg.runtime.backend import tf


class Throttle(gym.Env):
    """Ten steps. Each pays `pay * a` and costs `dear * a * a`, for an action from 0 to 1.

    Within a limit of `10 * dear * x * x`, the best action is x.
    """

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Box(0, 1, (1,))

    def __init__(self, pay=1.0, dear=1.0):
        self.pay, self.dear = pay, dear

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.bonus = 0, (options or {}).get("bonus", 0)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        a, self.t = float(action[0]), self.t + 1
        seen, info = np.float32([self.t / 10]), {"cost": self.dear * a * a, "step": self.t}
        return seen, self.pay * a + self.bonus, self.t == 10, False, info


class SixValues(Throttle):
    """As Safety-Gymnasium steps."""

    def step(self, action):
        seen, reward, ended, cut, info = super().step(action)
        return seen, reward, info.pop("cost"), ended, cut, info


class CompiledThrottle(TensorFlowEnv):
    observation_space, action_space = Throttle.observation_space, Throttle.action_space

    def reset(self, key):
        return tf.zeros([key.size, 1])

    def step(self, state, action, key):
        state += 0.1
        return state, action[:, 0], state[:, 0] > 0.95, {"cost": action[:, 0] ** 2}


def half(seen, agent=None):
    return np.float32([0.5])


def at_most_a_fifth(seen, action):
    return np.minimum(action, 0.2)


def each_at_most_a_fifth(seen, actions):
    return {agent: np.minimum(action, 0.2) for agent, action in actions.items()}

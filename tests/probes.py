"""Tiny environments whose values are known, and environments that misbehave on purpose."""

import os
import signal

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tfddpg.testing.probes import Choice, Constant, Delayed, Endless, Probe, Seen, Walk  # noqa: F401


class Faulty(Walk):
    """Goes wrong at its step number `at`, in the way that `fault` names."""

    def __init__(self, fault=None, at=25):
        super().__init__()
        self.fault, self.at, self.count = fault, at, 0

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        self.count += 1
        if self.count == self.at:
            if self.fault == "raise":
                raise ZeroDivisionError("the simulator broke")
            if self.fault == "old":
                return observation, reward, terminated, info
            if self.fault in ("SIGINT", "SIGTERM"):
                os.kill(os.getpid(), getattr(signal, self.fault))
            observation = {"nan": observation * np.nan, "shape": np.zeros(2)}.get(
                self.fault, observation
            )
            reward = {"reward": np.inf, "rewards": [1, 2]}.get(self.fault, reward)
        return observation, reward, terminated, truncated, info


class Spaces(gym.Env):
    """Draws observations from any space, and remembers the actions that it is given."""

    def __init__(self, observation=None, action=None):
        self.observation_space = spaces.Box(-1, 1, (2,)) if observation is None else observation
        self.action_space = spaces.Box(-1, 1, (1,)) if action is None else action
        self.actions = []

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.actions.append(action)
        self.t += 1
        return self.observation_space.sample(), 0.5, False, self.t == 4, {}


class Doors(gym.Env):
    """Two of four doors are open, and a higher one pays more. The mask is given as `way` says.

    The observation does not show which are open, and a closed one raises.
    """

    def __init__(self, way="info", stuck_at=None):
        self.way, self.stuck_at = way, stuck_at
        self.action_space, self.observation_space = spaces.Discrete(4, start=1), spaces.Discrete(4)
        if way == "observation":
            mask = spaces.MultiBinary(4)
            self.observation_space = spaces.Dict(time=spaces.Discrete(4), action_mask=mask)
        if way == "method":
            self.action_masks = lambda: self.open.astype(bool).tolist()

    def look(self):
        self.open = self.np_random.permutation(np.int8([1, 1, 0, 0]))
        self.open *= self.t not in (3, self.stuck_at)
        if self.way == "observation":
            return {"time": self.t, "action_mask": self.open}, {}
        return self.t, {"action_mask": self.open} if self.way == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.look()

    def step(self, action):
        assert self.open[action - 1], "an illegal action"
        self.t += 1
        observation, info = self.look()
        cut = self.t == 3 and self.np_random.random() < 0.5
        return observation, action / 4, self.t == 3 and not cut, cut, info


def recall():
    """A cue, a blank, then a reward for naming the cue both as a choice and as a number.

    Observations and actions are Dicts, and the third option of the choice is always illegal.
    """

    class Recall(gym.Env):
        observation_space = spaces.Dict(cue=spaces.Discrete(3), action_mask=spaces.MultiBinary(3))
        action_space = spaces.Dict(pick=spaces.Discrete(3), push=spaces.Box(0, 10, (1,)))

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.cue, self.t = self.np_random.integers(2), 0
            return {"cue": self.cue, "action_mask": np.int8([1, 1, 0])}, {}

        def step(self, action):
            assert action["pick"] != 2 and self.action_space.contains(action)
            self.t += 1
            score = float(action["pick"] == self.cue) - abs(action["push"][0] / 10 - self.cue)
            seen = {"cue": 2, "action_mask": np.int8([1, 1, 0])}
            return seen, score * (self.t == 3), self.t == 3, False, {}

    return Recall()

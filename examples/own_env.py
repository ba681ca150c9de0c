"""An environment of your own: `python examples/own_env.py`.

The command line takes it too: `tfddpg train ddpg --env examples/own_env.py:Thermostat`.
"""

import gymnasium as gym
import numpy as np

import tfddpg


class Thermostat(gym.Env):
    """Heat a room to 21 degrees with 0 to 3 kW, for 48 half hours."""

    observation_space = gym.spaces.Box(-30, 60, (2,))  # inside, outside
    action_space = gym.spaces.Box(0, 3, (1,))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)  # draw from self.np_random only, and a run resumes exactly
        self.inside, self.outside = self.np_random.uniform([15, 0], [25, 15])
        self.time = 0
        return np.float32([self.inside, self.outside]), {}

    def step(self, action: np.ndarray) -> tuple:
        self.inside += action[0] + 0.1 * (self.outside - self.inside)
        self.time += 1
        reward, info = -abs(self.inside - 21), {"power": action[0]}
        return np.float32([self.inside, self.outside]), reward, False, self.time == 48, info


if __name__ == "__main__":
    config = {"net_arch": [64, 64], "normalize_observations": True, "log_info": ["power"]}
    agent = tfddpg.train("ddpg", Thermostat, steps=5_000, config=config | {"gamma": 0.9})
    power, _ = agent.predict([21, 6])
    print(f"At 21 inside and 6 outside it heats with {power[0]:.2f} kW; 1.5 holds the room steady.")

"""The `DDPG` class in a loop of your own: `python examples/own_loop.py [STEPS]`.

Run it again with more steps, and it goes on where it saved.
"""

import sys

import gymnasium as gym

from tfddpg import DDPG

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
env = gym.make("Pendulum-v1")
agent = DDPG(3, 0, 1, action_low=-2, action_high=2, net_arch=[64, 64], batch_size=128, gamma=0.98)

state, _ = env.reset(seed=agent.time_step)
while agent.time_step <= steps:
    action = agent.noise_action(state)
    next_state, reward, terminated, truncated, _ = env.step(action)
    if truncated:
        print(f"step {agent.time_step}: return {agent.episode_reward + reward:.0f}")
    agent.perceive(state, action, reward, next_state, terminated, truncated)
    state = env.reset(seed=agent.time_step)[0] if terminated or truncated else next_state
agent.save()

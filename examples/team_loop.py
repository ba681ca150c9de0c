"""The `MADDPG` class in a loop of your own: `python examples/team_loop.py [STEPS]`. It needs mpe2.

Run it again with more steps, and it goes on where it saved.
"""

import sys

from mpe2 import simple_spread_v4

from tfddpg import MADDPG

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 30_000
env = simple_spread_v4.parallel_env(continuous_actions=True)
names = env.possible_agents
team = MADDPG(18, 5, 0.9, 0.02, 1e-3, 3e-3, 3, action_low=0, action_high=1, net_arch=[64, 64])

while team.time_step <= steps:
    seen, _ = env.reset(seed=team.time_step)
    total = 0.0
    while env.agents:
        obs = [seen[name] for name in names]
        actions = team.act(obs, noise=0.3)
        seen, *results, _ = env.step(dict(zip(names, actions, strict=True)))
        later, reward, done, truncated = ([x[name] for name in names] for x in (seen, *results))
        team.perceive(obs, actions, reward, later, done, truncated)
        total += sum(reward) / len(names)
    print(f"step {team.time_step - 1}: return {total:.1f}")
team.save()

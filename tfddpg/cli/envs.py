"""`tfddpg envs`."""

import textwrap

import gymnasium as gym

from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.envs.builtin import TASKS


def show_envs() -> None:
    """Print the names that `--env` takes."""
    print("Built-in tasks:")
    for name, task in TASKS.items():
        print(f"  {name}: {task.summary}")
    print("\nTasks with presets:")
    for algorithm in ALGORITHMS:
        print(f"  {algorithm}: {', '.join(config_class(algorithm).presets)}")
    print("\nGymnasium's ids (some need the box2d or mujoco extra):")
    names = " ".join(sorted(set(gym.registry) - set(TASKS), key=str.lower))
    print(textwrap.indent(textwrap.fill(names, 98, break_on_hyphens=False), "  "))
    print("\nYour own: --env module:callable, --env file.py:callable or --env module:EnvId")

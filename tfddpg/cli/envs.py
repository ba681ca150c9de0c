"""`tfddpg envs`."""

import textwrap

import gymnasium as gym
import pettingzoo

from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.envs.builtin import GAMES, TASKS, TEAM_TASKS


def show_envs() -> None:
    """Print the names that `--env` takes."""
    print("Built-in tasks:")
    for name, task in TASKS.items():
        print(f"  {name}: {task.summary}")
    print("\nBuilt-in tasks for several agents:")
    for name, (_, summary) in (TEAM_TASKS | GAMES).items():
        print(f"  {name}: {summary}")
    print("\nTasks with presets:")
    for algorithm in ALGORITHMS:
        kind = config_class(algorithm)
        tasks = list(kind.presets)
        if kind.atari_preset:
            tasks.append("Atari games (ALE/...)")
        if tasks:
            print(f"  {algorithm}: {', '.join(tasks)}")
    print("\nGymnasium's ids (some need the box2d or mujoco extra):")
    _show_ids(gym.registry.keys() - TASKS.keys())
    print("\nPettingZoo's ids (and with the mpe extra, mpe/simple_spread-v4 and its family):")
    _show_ids({*pettingzoo.parallel_registry, *pettingzoo.aec_registry} - {*TEAM_TASKS, *GAMES})
    print("\nOpenSpiel's games, with the openspiel extra: --env openspiel/NAME")
    print("\nTasks in JAX, with the jax or jumanji extra: --env pgx/NAME or --env jumanji/NAME")
    print("\nYour own: --env module:callable, --env file.py:callable or --env module:EnvId")


def _show_ids(ids: set[str]) -> None:
    names = " ".join(sorted(ids, key=str.lower))
    print(textwrap.indent(textwrap.fill(names, 98, break_on_hyphens=False), "  "))

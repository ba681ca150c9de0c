"""A released path to `tfddpg.envs.tasks.battery`."""

from tfddpg.envs.tasks.battery import *  # noqa: F403

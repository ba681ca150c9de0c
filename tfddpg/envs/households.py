"""A released path to `tfddpg.envs.tasks.households`."""

from tfddpg.envs.tasks.households import *  # noqa: F403

"""A released path to `tfddpg.runtime.backend`."""

from tfddpg.runtime.backend import *  # noqa: F403

"""A released path to `tfddpg.runtime.compiled`."""

from tfddpg.runtime.compiled import *  # noqa: F403

"""A released path to `tfddpg.runtime.devices`."""

from tfddpg.runtime.devices import *  # noqa: F403

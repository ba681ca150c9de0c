"""Checks that the algorithms which learn from rollouts share."""

import math
from collections.abc import Mapping

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.memory import gigabytes, memory_budget
from tfddpg.core.spaces import Space, field_name
from tfddpg.nn.inputs import Column


def require_float_boxes(space: Space, algorithm: str, env_name: str) -> None:
    """Refuse a Box of whole numbers, which a Gaussian cannot fill."""
    for name, leaf in space.leaves.items():
        if leaf.kind == "Box" and np.dtype(leaf.dtype).kind != "f":
            raise InputError(
                f"{algorithm} needs a Box of floats, but the {field_name('action', name)} of "
                f"{env_name} is {leaf}. For whole numbers, use MultiDiscrete."
            )


def require_room(columns: Mapping[str, Column], steps: int) -> None:
    """Refuse a rollout of these inputs that would not fit in memory."""
    needed = 24 * steps * sum(math.prod(column.shape) for column in columns.values())
    if needed > memory_budget():  # both sides of each step as floats, a copy, and activations
        raise InputError(
            f"A rollout of n_steps x num_envs = {steps:,} steps needs about {gigabytes(needed)}, "
            f"but there is memory for {gigabytes(memory_budget())}. Lower one of them."
        )

"""Safety layers, which put another action in place of the chosen one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.core.spaces import Arrays, Space, field_name
from tfddpg.ops.arrays import Array, ops_for

#: Where an `info` holds the action that was taken in the end.
CORRECTED_KEY = "corrected_action"


def correction_size(space: Space, chosen: Arrays, corrected: Arrays) -> Array:
    """[B] squared distance between two sets of [B, ...] leaves. A changed choice counts as 1."""
    total: Array = 0.0
    for name, leaf in space.leaves.items():
        xp = ops_for(chosen[name])
        gap = xp.cast(chosen[name], "float32") - xp.cast(corrected[name], "float32")
        squares = xp.reshape(gap * gap, (-1, leaf.size))
        total = total + xp.sum(squares if leaf.kind == "Box" else xp.clip(squares, 0.0, 1.0), 1)
    return total


def reported_correction(space: Space, taken: Arrays, info: Any) -> float:
    """That distance for one action and its `info`, or -1 if this names no other."""
    if not isinstance(info, Mapping) or info.get(CORRECTED_KEY) is None:
        return -1.0
    parts = space.split(info[CORRECTED_KEY], CORRECTED_KEY)
    safe = {
        n: leaf.read(parts[n], field_name(CORRECTED_KEY, n)) for n, leaf in space.leaves.items()
    }
    rows = [{name: np.asarray(a)[None] for name, a in each.items()} for each in (taken, safe)]
    return float(correction_size(space, *rows)[0])

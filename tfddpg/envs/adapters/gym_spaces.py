"""Gymnasium's spaces as ours."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from tfddpg.core.errors import InputError, brief
from tfddpg.core.limits import SpaceSize, require_space_within
from tfddpg.core.spaces import CONTAINERS, Space

#: Larger spaces cannot even be described. A stored run's may lie between this and the limits.
_LARGEST = SpaceSize(depth=100, parts=2**20, values=2**28, options=2**26)


def from_gymnasium(space: Any, what: str) -> Space:
    """Describe a space. `what` names it in errors."""
    require_space_within(_size_of(space), what, _LARGEST)
    found = _convert(space, what)
    if not found.leaves or any(leaf.size == 0 for leaf in found.leaves.values()):
        raise InputError(f"Every part of {what} must hold at least one value, but it is {space}.")
    return found


def _size_of(space: Any) -> SpaceSize:
    """It makes no array, and stops early at a space that holds itself."""
    pending, deepest, parts, values, options = [(space, 0)], 0, 0, 0, 0
    while pending and deepest <= _LARGEST.depth and parts <= _LARGEST.parts:
        part, depth = pending.pop()
        deepest = max(deepest, depth)
        if isinstance(part, spaces.Dict | spaces.Tuple):
            inner = part.spaces.values() if isinstance(part, spaces.Dict) else part.spaces
            pending += [(each, depth + 1) for each in inner]
            continue
        parts, values = parts + 1, values + math.prod(getattr(part, "shape", None) or ())
        if isinstance(part, spaces.Discrete):
            options += int(part.n)
        elif isinstance(part, spaces.MultiDiscrete):
            options += int(part.nvec.sum(dtype=float))
    return SpaceSize(deepest, parts, values, options)


def _convert(space: Any, what: str) -> Space:
    if isinstance(space, spaces.Box):
        return Space.leaf("Box", space.shape, space.dtype, space.low, space.high)
    if isinstance(space, spaces.Discrete):
        return Space.leaf("Discrete", (), space.dtype, space.start, space.start + space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        high = space.start + space.nvec - 1
        return Space.leaf("MultiDiscrete", space.shape, space.dtype, space.start, high)
    if isinstance(space, spaces.MultiBinary):
        return Space.leaf("MultiBinary", space.shape, space.dtype, 0, 1)
    if isinstance(space, spaces.Tuple):
        return Space(
            "Tuple", parts={i: _convert(part, what) for i, part in enumerate(space.spaces)}
        )
    if isinstance(space, spaces.Dict) and all(isinstance(k, str | int) for k in space.spaces):
        return Space("Dict", parts={key: _convert(part, what) for key, part in space.items()})
    raise InputError(
        f"{what[0].upper()}{what[1:]} must be Gymnasium's Box, Discrete, MultiDiscrete or "
        f"MultiBinary, or a Dict or Tuple of those, but holds {brief(space)}. Wrap the environment "
        "so that it gives one of these."
    )


def to_gymnasium(space: Space) -> spaces.Space[Any]:
    """The inverse of `from_gymnasium`."""
    parts = {key: to_gymnasium(part) for key, part in space.parts.items()}
    if space.kind in CONTAINERS:
        pairs: Any = list(parts.items())  # as pairs, their order is kept
        return spaces.Dict(pairs) if space.kind == "Dict" else spaces.Tuple(parts.values())
    dtype: Any = np.dtype(space.dtype)
    low, high = space.low.astype(dtype), space.high.astype(dtype)
    if space.kind == "Discrete":
        typed = {} if dtype == np.int64 else {"dtype": dtype}  # Gymnasium 1.0 has only that one
        return spaces.Discrete(int(high) - int(low) + 1, start=int(low), **typed)
    if space.kind == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    if space.kind == "MultiBinary":
        return spaces.MultiBinary(space.shape)
    return spaces.Box(low, high, space.shape, dtype)


def text_keys(space: Any) -> list[str]:
    """The entries of a Dict that hold text, provided that it has others too."""
    parts = space.spaces if isinstance(space, spaces.Dict) else {}
    keys = [k for k, x in parts.items() if x.dtype is not None and x.dtype.kind in "US"]
    return keys if len(keys) < len(parts) else []


def observation_space(space: Any, what: str) -> Space:
    """Describe an observation space without its text."""
    if keys := text_keys(space):
        space = spaces.Dict([(key, part) for key, part in space.items() if key not in keys])
    return from_gymnasium(space, what)

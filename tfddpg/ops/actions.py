"""Actions as flat vectors inside the library, [-1, 1] or one-hot, and as spaces have them."""

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.spaces import FLOAT32_MAX, Arrays, Space, field_name


def require_bounded(space: Space, algorithm: str, env_name: str) -> None:
    """Raise `InputError` unless every part of an action space is a finite Box of floats."""
    for name, leaf in space.leaves.items():
        if leaf.kind != "Box" or np.dtype(leaf.dtype).kind != "f":
            raise InputError(
                f"{algorithm} needs continuous actions (a Box of floats), but {env_name} has "
                f"{space}. For one Discrete action use SAC, or wrap it so that it takes a Box."
            )
        if max(np.abs(leaf.low).max(), np.abs(leaf.high).max()) >= FLOAT32_MAX / 2:
            raise InputError(
                f"{algorithm} scales actions to their bounds, so it needs finite ones, but the "
                f"{field_name('action', name)} of {env_name} is {leaf}. Give the Box the range "
                "that the task really uses."
            )


class BoxActions:
    """Maps a flat vector in [-1, 1] onto a Box, or onto a Dict or Tuple of Boxes."""

    def __init__(self, space: Space) -> None:
        leaves = space.leaves
        self.low = np.concatenate([leaf.low.ravel() for leaf in leaves.values()])
        self.high = np.concatenate([leaf.high.ravel() for leaf in leaves.values()])
        self.size = len(self.low)
        self._middle, self._half = (self.high + self.low) / 2, (self.high - self.low) / 2
        ends = np.cumsum([leaf.size for leaf in leaves.values()])
        self._places = [
            (name, slice(end - leaf.size, end), (-1, 1, *leaf.shape), leaf.dtype)
            for (name, leaf), end in zip(leaves.items(), ends, strict=True)
        ]

    def to_units(self, action: np.ndarray) -> np.ndarray:
        """[..., size] in the environment's units: -1 is `low` and 1 is `high`."""
        scaled: np.ndarray = self._middle + self._half * action
        np.minimum(np.maximum(scaled, self.low), self.high, out=scaled)
        return scaled

    def from_units(self, action: np.ndarray) -> np.ndarray:
        """The inverse of `to_units`. A dimension whose bounds are equal maps to 0."""
        scaled: np.ndarray = (action - self._middle) / np.where(self._half > 0, self._half, np.inf)
        return scaled.astype(np.float32)

    def nearest(self, vector: np.ndarray) -> np.ndarray:
        """The actions nearest to any [B, size] numbers."""
        clipped: np.ndarray = np.minimum(np.maximum(vector, -1), 1)
        return clipped

    def to_env(self, action: np.ndarray) -> Arrays:
        """[B, size] as the leaves of a group of one player, each [B, 1, ...]."""
        flat = self.to_units(action)
        return {
            name: flat[:, place].reshape(shape).astype(dtype)
            for name, place, shape, dtype in self._places
        }


class DiscreteActions:
    """Maps a one-hot vector onto a Discrete, wherever that starts."""

    def __init__(self, space: Space) -> None:
        self.size = int(space.high - space.low) + 1
        self._start, self._dtype = int(space.low), space.dtype

    def nearest(self, vector: np.ndarray) -> np.ndarray:
        """One-hot rows that mark the first largest of any [B, size] numbers."""
        one_hot: np.ndarray = vector.argmax(axis=1)[:, None] == np.arange(self.size)
        return one_hot.astype(np.float32)

    def to_env(self, action: np.ndarray) -> Arrays:
        """[B, size] as the one leaf of a group of one player, [B, 1]."""
        return {"": (self._start + action.argmax(axis=1)[:, None]).astype(self._dtype)}


def action_codec(space: Space) -> BoxActions | DiscreteActions:
    """The mapping that suits a space."""
    return DiscreteActions(space) if space.kind == "Discrete" else BoxActions(space)

"""Action masks, from the usual spellings into one flat row of bools. True means legal.

An action space is a list of choices: one for a Discrete, and one for each value of a MultiDiscrete
or MultiBinary. A flat mask has an entry for each option of each choice, in order.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfddpg.core.errors import brief
from tfddpg.core.spaces import CONTAINERS, BadValueError, Space

MASK_KEY = "action_mask"


def option_counts(space: Space) -> list[int]:
    """How many options each choice of a space has. A Box holds no choice."""
    leaves = [leaf for leaf in space.leaves.values() if leaf.kind != "Box"]
    return [int(count) for leaf in leaves for count in (leaf.high - leaf.low + 1).ravel()]


def mask_in(observation: Any) -> Any:
    """The mask that an observation or an `info` holds, or None."""
    return observation.get(MASK_KEY) if isinstance(observation, Mapping) else None


class Masks:
    """Reads the masks of one action space."""

    def __init__(self, space: Space) -> None:
        self._space, counts = space, option_counts(space)
        self.size = sum(counts)
        self._starts = np.cumsum([0, *counts[:-1]])

    def read(self, value: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        """[*batch, size] from a flat mask, or from one nested as the space is."""
        try:
            flat = _flatten(value, self._space, batch)
        except (TypeError, ValueError):
            raise BadValueError(
                f"the action mask should be {self.size} zeros and ones for {self._space}, one for "
                f"each option (two for each MultiBinary value), but is {brief(value)}"
            ) from None
        if flat.dtype != bool and (odd := (flat != 0) & (flat != 1)).any():
            raise BadValueError(
                "the action mask should hold 1 for a legal action and 0 for an illegal one, but "
                f"holds {flat[odd][0]}"
            )
        return flat.astype(bool)

    def is_stuck(self, legal: np.ndarray) -> bool:
        """Whether a [..., size] mask leaves some choice without an option."""
        return not np.logical_or.reduceat(legal, self._starts, axis=-1).all()

    def require_an_option(self, legal: np.ndarray) -> None:
        """Raise `BadValueError` if nothing can be chosen."""
        if self.is_stuck(legal):
            raise BadValueError(NO_OPTION)


NO_OPTION = (
    "the action mask allows no action, though the episode goes on. 1 means legal. Keep one action "
    "legal, such as doing nothing, or end the episode with terminated=True"
)


def _flatten(value: Any, space: Space, batch: tuple[int, ...]) -> np.ndarray:
    size = sum(option_counts(space))
    if value is None:
        return np.ones((*batch, size), bool)
    if space.kind in CONTAINERS and isinstance(value, Mapping):
        if value.keys() - space.parts.keys():
            raise ValueError
        parts = [_flatten(value.get(key), part, batch) for key, part in space.parts.items()]
    elif space.kind == "Tuple" and _is_nested(value) and not (batch and isinstance(value, list)):
        pairs = zip(value, space.parts.values(), strict=True)
        parts = [_flatten(inner, part, batch) for inner, part in pairs]
    else:
        parts = _arrays_in(value, batch)
    flat = np.concatenate(parts, axis=-1)
    if flat.shape != (*batch, size) or flat.dtype.kind not in "fiub":
        raise ValueError
    return flat


def _is_nested(value: Any) -> bool:
    return isinstance(value, tuple | list) and not all(map(np.isscalar, value))


def _arrays_in(value: Any, batch: tuple[int, ...]) -> list[np.ndarray]:
    """In a batch, a tuple runs over the choices and a list over the observations."""
    if _is_nested(value) and not (batch and isinstance(value, list)):
        return [array for inner in value for array in _arrays_in(inner, batch)]
    array = np.asarray(value)
    if array.shape[: len(batch)] != batch:
        raise ValueError
    return [array.reshape(*batch, -1)]

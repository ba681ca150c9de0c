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
        if not batch and _is_plain(value, self.size):
            return np.asarray(value.astype(bool))
        try:
            flat = _flatten(value, self._space, batch)
        except (TypeError, ValueError):
            rows = f"{batch[0]} rows of " if batch else ""
            raise BadValueError(
                f"the action mask should be {rows}{self.size} zeros and ones for {self._space}, "
                f"one for each option (two for each MultiBinary value), but is {brief(value)}"
            ) from None
        if flat.dtype != bool and (odd := (flat != 0) & (flat != 1)).any():
            raise BadValueError(
                "the action mask should hold 1 for a legal action and 0 for an illegal one, but "
                f"holds {flat[odd][0]}"
            )
        return flat.astype(bool)

    def is_stuck(self, legal: np.ndarray) -> bool:
        """Whether a [..., size] mask leaves some choice without an option."""
        if legal.ndim == len(self._starts) == 1:
            return b"\1" not in legal.tobytes()  # far quicker than `any`
        return not np.logical_or.reduceat(legal, self._starts, axis=-1).all()

    def require_an_option(self, legal: np.ndarray) -> None:
        """Raise `BadValueError` if nothing can be chosen."""
        if self.is_stuck(legal):
            raise BadValueError(NO_OPTION)


NO_OPTION = (
    "the action mask allows no action, though the episode goes on. 1 means legal. Keep one action "
    "legal, such as doing nothing, or end the episode with terminated=True"
)


def _is_plain(value: Any, size: int) -> bool:
    """Whether it is a flat array of bytes that are all 0 or 1, as nearly every mask is."""
    is_bytes = type(value) is np.ndarray and value.dtype.char in "?bB" and value.shape == (size,)
    return is_bytes and not value.tobytes().strip(b"\0\1")


def _flatten(value: Any, space: Space, batch: tuple[int, ...]) -> np.ndarray:
    size = sum(option_counts(space))
    if value is None:
        return np.ones((*batch, size), bool)
    if space.kind in CONTAINERS and isinstance(value, Mapping):
        if value.keys() - space.parts.keys():
            raise ValueError
        parts = [_flatten(value.get(key), part, batch) for key, part in space.parts.items()]
    elif space.kind == "Tuple" and _runs_over_parts(value, batch):
        pairs = zip(value, space.parts.values(), strict=True)
        parts = [_flatten(inner, part, batch) for inner, part in pairs]
    elif space.kind == "MultiDiscrete" and _runs_over_parts(value, batch):
        parts = [_rows(inner, batch) for inner in value]
    else:
        parts = [_rows(value, batch)]
    flat = np.concatenate(parts, axis=-1)
    if flat.shape != (*batch, size) or flat.dtype.kind not in "fiub":
        raise ValueError
    return flat


def _runs_over_parts(value: Any, batch: tuple[int, ...]) -> bool:
    """Whether a sequence has an entry per part of the space, and not per option or observation."""
    if not isinstance(value, tuple | list):
        return False
    if batch:
        return isinstance(value, tuple) and all(x is None or np.ndim(x) > 1 for x in value)
    return not all(map(np.isscalar, value))


def _rows(value: Any, batch: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(value)
    if array.shape[: len(batch)] != batch:
        raise ValueError
    return array.reshape(*batch, -1)

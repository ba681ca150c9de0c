"""A bounded observation as flags, each of which says whether an entry has reached a whole number.

A cell that is -1, 0 or 1 has two flags, and a 0 or 1 is its own. Between whole numbers a flag rises
from 0 to 1, so nothing is lost.
"""

import numpy as np

from tfddpg.parts import Preprocessor

#: The dynamics have a weight for each pair of flags.
MOST_FLAGS = 1024


def _ranges(preprocessor: Preprocessor) -> tuple[np.ndarray, np.ndarray]:
    low, high = preprocessor.bounds
    return np.floor(low), np.maximum(np.ceil(high) - np.floor(low), 1)


def why_no_flags(preprocessor: Preprocessor) -> str | None:
    """What keeps an observation from being written as flags, if anything does."""
    if preprocessor.images:
        return "holds an image"
    if not np.isfinite(preprocessor.bounds).all():
        return "has entries without bounds"
    if (count := _ranges(preprocessor)[1].sum()) > MOST_FLAGS:
        return f"has entries whose ranges add up to {count:.6g}"
    return None


def flag_layout(preprocessor: Preprocessor) -> tuple[np.ndarray, np.ndarray]:
    """For each flag, its entry of the vector input and the value at which it begins to rise."""
    low, counts = _ranges(preprocessor)
    sources = np.repeat(np.arange(len(low), dtype=np.int32), counts.astype(int))
    steps = np.concatenate([np.arange(count) for count in counts])
    return sources, (low[sources] + steps).astype(np.float32)

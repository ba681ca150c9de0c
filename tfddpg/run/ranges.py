"""Telling whether a policy is given observations like those that it was trained on."""

from typing import Any

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.padding import without_padding
from tfddpg.core.records import Observations
from tfddpg.core.spaces import Arrays
from tfddpg.run.names import column_names

#: How far beyond the range of training a value may lie, as a share of that range: before an export
#: flags it, and before `predict` warns of it.
NEAR, FAR = 0.1, 1.0


def widened(seen: Arrays, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The `low` and the `high` with room on both sides, and for float32's rounding."""
    low, high = seen["low"], seen["high"]
    room = share * (high - low) + 1e-6 * np.maximum(abs(low), abs(high))
    return low - room, high + room


class RangeWatch:
    """Warns once of a value far outside the range of training, as another unit would give."""

    def __init__(self) -> None:
        self._allowed: dict[tuple[str, int], dict[str, Any]] = {}
        self.is_on = True

    def look(self, policy: Any, observations: Observations) -> None:
        """The range is read again before a warning, since the policy may still be training."""
        if not (self.is_on and hasattr(policy, "seen_in_training")):
            return
        for group in policy.spec.groups:
            view = observations.views[group.name]
            for place in view.alive[0].nonzero()[0].tolist():
                rows = {key: x[:, place] for key, x in view.observation.items()}
                rows, who = without_padding(rows, group, place), (group.name, place)
                if who not in self._allowed or self._stray(rows, who):
                    seen = policy.seen_in_training(group, place)
                    self._allowed[who] = {n: widened(x, FAR) for n, x in seen.items() if "low" in x}
                    if stray := self._stray(rows, who):
                        self._warn(group.as_seen_by(place).observation, rows, seen, *stray)
                        return

    def _stray(self, rows: Arrays, who: tuple[str, int]) -> tuple[str, np.ndarray] | None:
        for key, (low, high) in self._allowed[who].items():
            if (outside := (rows[key] < low) | (rows[key] > high)).any():
                return key, outside
        return None

    def _warn(self, space: Any, rows: Arrays, seen: Any, key: str, outside: np.ndarray) -> None:
        self.is_on, (row, at) = False, np.argwhere(outside.reshape(len(outside), -1))[0]
        arrays = rows[key][row], seen[key]["low"], seen[key]["high"]
        value, low, high = (np.ravel(x)[at] for x in arrays)
        notice(
            f"{column_names('observation', space)[key][at]} is {value:.4g}, where training saw "
            f"{low:.4g} to {high:.4g}. If it is in another unit, the action means nothing."
        )

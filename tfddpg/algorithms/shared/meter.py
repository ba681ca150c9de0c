"""Means of what updates report, and the check that it is finite."""

import math
from collections.abc import Sequence

from tfddpg.core.errors import RunError


class Meter:
    """Sums metrics between two log points."""

    def __init__(self, tags: Sequence[str]) -> None:
        self._tags = tags
        self._sums = [0.0] * len(tags)
        self._count = 0.0

    def add(self, sums: Sequence[float], count: float) -> None:
        """Take in the sums over `count` updates. Raises `RunError` if one is not finite."""
        for place, value in enumerate(sums):
            if not math.isfinite(value):
                raise RunError(
                    f"learning diverged: {self._tags[place]} is {value}. Lower learning_rate, or "
                    "start a new run with normalize_rewards or normalize_observations"
                )
            self._sums[place] += value
        self._count += count

    def read(self) -> dict[str, float]:
        """The means by tag since the last reading; nothing if there was no update."""
        sums, count = self._sums, self._count
        self._sums, self._count = [0.0] * len(sums), 0.0
        return {tag: s / count for tag, s in zip(self._tags, sums, strict=True)} if count else {}

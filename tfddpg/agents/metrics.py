"""Means of what updates report, and the check that it is finite."""

import math
from collections.abc import Mapping, Sequence

from tfddpg.core.errors import InputError, RunError
from tfddpg.runtime.backend import tf

#: Metrics travel as a vector of this length, so that a loop can sum them before it knows the tags.
MOST_METRICS = 32


class Metrics:
    """Sums metrics between two log points.

    Attributes:
        tags: Those that have been packed, in the order of the vector.
    """

    def __init__(self) -> None:
        self.tags: list[str] = []
        self._sums, self._count = [0.0] * MOST_METRICS, 0.0

    def pack(self, metrics: Mapping[str, tf.Tensor | float]) -> tf.Tensor:
        """A vector with these numbers in their places and zeros elsewhere, in the graph."""
        self.tags += [tag for tag in metrics if tag not in self.tags]
        if len(self.tags) > MOST_METRICS:
            raise InputError(
                f"An update can log {MOST_METRICS} metrics, but has {len(self.tags)}. Log fewer."
            )
        numbers = [tf.cast(metrics.get(tag, 0.0), tf.float32) for tag in self.tags]
        for tag, number in zip(self.tags, numbers, strict=True):
            if number.shape.rank:
                raise InputError(
                    f"The metric {tag} should be one number, but has shape {number.shape}. Take "
                    "its mean."
                )
        if not numbers:
            return tf.zeros([MOST_METRICS])
        return tf.pad(tf.stack(numbers), [[0, MOST_METRICS - len(numbers)]])

    def add(self, sums: Sequence[float], count: float) -> None:
        """Take in the sums over `count` updates. Raises `RunError` if one is not finite."""
        for place, tag in enumerate(self.tags):
            if not math.isfinite(value := sums[place]):
                raise RunError(
                    f"learning diverged: {tag} is {value}. Lower learning_rate, or "
                    "start a new run with normalize_rewards or normalize_observations"
                )
            self._sums[place] += value
        self._count += count

    def read(self) -> dict[str, float]:
        """The means by tag since the last reading; nothing if there was no update."""
        sums, count = self._sums, self._count
        self._sums, self._count = [0.0] * MOST_METRICS, 0.0
        return {tag: s / count for tag, s in zip(self.tags, sums, strict=False)} if count else {}

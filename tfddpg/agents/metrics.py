"""Means of what updates report, and the check that it is finite."""

import math
from collections.abc import Iterable, Mapping, Sequence

from tfddpg.core.errors import InputError, RunError
from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import accelerator_name

#: Metrics travel as a vector of this length, so that a loop can sum them before it knows the tags.
MOST_METRICS = 32


class FinitenessCheck:
    """Refuses numbers that are not finite, and names the likely cause.

    Args:
        remedy: What to do if learning diverges.
    """

    def __init__(self, remedy: str) -> None:
        self._remedy = remedy
        self._untried = accelerator_name()  # until it has made one good update

    def __call__(self, numbers: Iterable[tuple[str, float]]) -> None:
        """Raise `RunError` unless all that an update reports, by name, is finite."""
        for name, value in numbers:
            if math.isfinite(value):
                continue
            if self._untried:
                raise RunError(
                    f"{name} is {value} at the very first update on {self._untried}, which points "
                    "to a fault in XLA's compiler for that device. Go on with --device cpu"
                )
            raise RunError(f"learning diverged: {name} is {value}. {self._remedy}")
        self._untried = None


class Metrics:
    """Sums metrics between two log points.

    Attributes:
        tags: Those that have been packed, in the order of the vector.
    """

    def __init__(self) -> None:
        self.tags: list[str] = []
        self._require_finite = FinitenessCheck(
            "Lower learning_rate, or start a new run with normalize_rewards or "
            "normalize_observations"
        )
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
        if count:
            self._require_finite(zip(self.tags, sums, strict=False))
        for place in range(len(self.tags)):
            self._sums[place] += sums[place]
        self._count += count

    def read(self) -> dict[str, float]:
        """The means by tag since the last reading; nothing if there was no update."""
        sums, count = self._sums, self._count
        self._sums, self._count = [0.0] * MOST_METRICS, 0.0
        return {tag: s / count for tag, s in zip(self.tags, sums, strict=False)} if count else {}

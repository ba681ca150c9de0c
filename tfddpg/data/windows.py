"""Windows of consecutive steps, for a replay on the host or in the graph."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.data.ring import Columns
from tfddpg.ops.arrays import Array, ops_for


class Recency(NamedTuple):
    """`sample_recency`, `n_step_recency` and `recency_after`. By default no row is favoured."""

    sample: float = 1.0
    n_step: float | None = None
    after: int = 0

    def draw(self, uniform: Array, count: Array, held: Array) -> Array:
        """Row numbers among the newest `held` of `count`, from float64 draws in [0, 1)."""
        xp, age = ops_for(uniform), uniform**self.sample
        if self.after:
            age = xp.where(count < self.after, uniform, age)
        return count - 1 - xp.cast(xp.cast(held, "float64") * age, "int64")

    def may_go_on(self, numbers: Array, count: Array, n_steps: int) -> Array:
        """[n_steps - 1, B] whether the window of each row may take its k-th further step.

        Those steps' actions are an older policy's, which biases the return. The older a row is, as
        a share of the `count` rows so far, the fewer of them it takes.
        """
        xp, further = ops_for(numbers), np.arange(1, n_steps)[:, None]
        oldest = self.n_step * xp.cast(count, "float32")
        return xp.cast((count - numbers) * further, "float32") <= oldest


IMPARTIAL = Recency()


#: The columns of which an n-step window has every step, and those of which it has the last.
SUMMED, _OF_THE_LAST = ("reward", "extras/"), ("next_", "terminated")


class Windows(ABC):
    """With `envs` environments, row `i + envs` is the step after row `i`."""

    columns: Columns

    def __init__(self, envs: int, n_steps: int, recency: Recency) -> None:
        self._envs, self._n_steps, self._recency = envs, n_steps, recency

    @property
    @abstractmethod
    def now(self) -> Array:
        """Rows ever added, as an array or a tensor."""

    @abstractmethod
    def draw(self, size: int, seed: int, update: Array, recency: Recency) -> Array:
        """The numbers of rows drawn at random. The number of the update decides which."""

    @abstractmethod
    def _places(self, numbers: Array) -> Array:
        """Where these rows lie. For one that is yet to come, any place that can be read."""

    @abstractmethod
    def _cells(self, places: Array, name: str) -> Array:
        """One narrow column at [N, B] places."""

    @abstractmethod
    def _rows_at(self, places: Array, names: Sequence[str]) -> Arrays:
        """These columns at [B] places."""

    def window(self, numbers: Array, length: int) -> Array:
        """[length, B] numbers of the steps from these rows on, whatever their episodes."""
        return numbers + self._envs * np.arange(length)[:, None]

    def sample(self, size: int, seed: int, update: Array) -> Arrays:
        """`gather` for rows drawn at random."""
        return self.gather(self.draw(size, seed, update, self._recency))

    def gather(self, numbers: Array) -> Arrays:
        """The n-step windows that begin at these [B] rows.

        A window stops at the end of its episode, at the newest row, and where its `Recency`
        says so. `length` [B] counts its steps, and `reward` and the extras are [N, B].
        `next_inputs` and `terminated` are those of its last step, and the rest those of its first.
        """
        xp, window = ops_for(numbers), self.window(numbers, self._n_steps)
        places, length = self._places(window), xp.cast(0 * numbers + 1, "int32")
        summed = [name for name in self.columns if name.startswith(SUMMED)]
        if self._n_steps == 1:
            rows = self._rows_at(places[0], list(self.columns))
            return rows | {name: rows[name][None] for name in summed} | {"length": length}

        valid, first, ended = (self._cells(places, n) for n in ("valid", "first", "terminated"))
        follows = (window[1:] < self.now) & valid[1:] & ~first[1:] & ~ended[:-1]
        if self._recency.n_step:
            follows &= self._recency.may_go_on(numbers, self.now, self._n_steps)
        going = follows[0]
        for step in range(self._n_steps - 1):
            going = going & follows[step]
            length = length + xp.cast(going, "int32")
        last = numbers + self._envs * xp.cast(length - 1, "int64")
        late = [name for name in self.columns if name.startswith(_OF_THE_LAST)]
        early = [name for name in self.columns if name not in late + summed]
        rows = self._rows_at(places[0], early) | self._rows_at(self._places(last), late)
        return rows | {name: self._cells(places, name) for name in summed} | {"length": length}

"""What every replay shares: its columns, and the one format in which its rows are stored.

Rows are numbered from the start of the run. With `B` environments, row `i + B` is the step after
row `i`. A ring keeps the newest `capacity` of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from tfddpg.core.records import Chunks, State, prefixed
from tfddpg.core.spaces import Arrays
from tfddpg.nn.inputs import Column

CHUNK_BYTES = 4 << 20

Columns = dict[str, Column]


def transition_columns(inputs: Columns, action: Column, players: int = 0) -> Columns:
    """The columns of a row that holds one step. A team's has a reward for each of its `players`."""
    flag = Column((), "bool")
    return {
        **prefixed("inputs", inputs),
        **prefixed("next_inputs", inputs),
        "action": action,
        "reward": Column((players,) if players else (), "float32"),
        "terminated": flag,
        "first": flag,
        "valid": flag,
    }


def row_bytes(columns: Mapping[str, Column]) -> int:
    """The size of one row."""
    return sum(int(np.prod(c.shape)) * np.dtype(c.dtype).itemsize for c in columns.values())


def spans(state: State) -> Iterator[Arrays]:
    """The chunks of a state, named `KIND-START-STOP`, one at a time in order, then the rest."""
    for name in sorted(state.chunks, key=lambda name: int(name.split("-")[1])):
        yield state.chunks[name]()
    yield state.arrays


class Ring(ABC):
    """The newest rows of a table. Subclasses decide where they live."""

    def __init__(self, columns: Columns, capacity: int) -> None:
        self.columns, self.capacity = columns, capacity
        self._chunk_rows = max(1, CHUNK_BYTES // row_bytes(columns))

    @property
    @abstractmethod
    def count(self) -> int:
        """Rows ever added."""

    @abstractmethod
    def read(self, numbers: np.ndarray) -> Arrays:
        """Rows by number, which must still be held."""

    @abstractmethod
    def _write(self, start: int, rows: Arrays) -> None:
        """Put at most `capacity` rows at the numbers from `start`, and make them the newest."""

    @property
    def oldest(self) -> int:
        """The number of the oldest row held."""
        return max(0, self.count - self.capacity)

    @property
    def size(self) -> int:
        """Rows held."""
        return self.count - self.oldest

    def _span(self, start: int, stop: int) -> Arrays:
        start = max(start, self.oldest)
        return {"start": np.array(start, np.int64), **self.read(np.arange(start, stop))}

    def chunks(self) -> Chunks:
        """The finished chunks that hold at least one live row."""
        size = self._chunk_rows
        starts = range(self.oldest // size * size, self.count // size * size, size)
        return {f"rows-{s}-{s + size}": partial(self._span, s, s + size) for s in starts}

    def state(self) -> State:
        """The finished chunks, and the rows after them."""
        count = self.count
        tail = self._span(count // self._chunk_rows * self._chunk_rows, count)
        return State(tail, {"count": count}, self.chunks())

    def restore(self, state: State) -> None:
        """Hold the rows of `state`, whichever kind of ring it came from."""
        for span in spans(state):
            self._write(int(span["start"]), span)


class HostRing(Ring):
    """Rows in NumPy arrays that grow as they fill."""

    def __init__(self, columns: Columns, capacity: int) -> None:
        super().__init__(columns, capacity)
        self._count = 0
        self.arrays = {name: np.zeros((0, *c.shape), c.dtype) for name, c in columns.items()}

    @property
    def count(self) -> int:
        return self._count

    def add(self, rows: Arrays) -> None:
        """Append [N, ...] rows."""
        self._write(self._count, rows)

    def _write(self, start: int, rows: Arrays) -> None:
        self._count = start + len(rows["reward"])
        places = np.arange(start, self._count) % self.capacity
        needed = min(self._count, self.capacity)
        for name, array in self.arrays.items():
            if len(array) < needed:
                grown = np.zeros((min(2 * needed, self.capacity), *array.shape[1:]), array.dtype)
                grown[: len(array)] = array
                self.arrays[name] = array = grown
            array[places] = rows[name]

    def column(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """One column of the rows with these numbers."""
        values: np.ndarray = self.arrays[name][numbers % self.capacity]
        return values

    def read(self, numbers: np.ndarray) -> Arrays:
        return {name: self.column(name, numbers) for name in self.columns}

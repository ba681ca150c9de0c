"""Replay for vector inputs: one variable, filled and sampled inside the compiled update."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.data.ring import Columns, Ring
from tfddpg.data.windows import IMPARTIAL, Recency, Windows
from tfddpg.nn.weights import Tensors, counter
from tfddpg.ops import keys
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf
from tfddpg.runtime.fusion import in_memory


def uniform_numbers(count: tf.Tensor, capacity: int, size: int, key: tf.Tensor) -> tf.Tensor:
    """[size] draws among the rows that a ring still holds, once `count` have been added."""
    held = tf.clip_by_value(count, 1, capacity)
    return count - held + tf.random.stateless_uniform([size], key, 0, held, tf.int64)


class DeviceReplay(Ring, Windows):
    """A `Replay` that packs each row into float32s, so that a batch is one gather."""

    in_graph: ClassVar[bool] = True

    def __init__(
        self,
        columns: Columns,
        capacity: int,
        *,
        envs: int,
        n_steps: int,
        recency: Recency = IMPARTIAL,
    ) -> None:
        Ring.__init__(self, columns, capacity)
        Windows.__init__(self, envs, n_steps, recency)
        sizes = [int(np.prod(column.shape)) for column in columns.values()]
        ends = np.cumsum(sizes).tolist()
        self._spans = {n: slice(e - s, e) for n, s, e in zip(columns, sizes, ends, strict=True)}
        self.added = counter()
        self._rows = tf.Variable(tf.zeros([capacity, ends[-1]]), trainable=False)

    @property
    def count(self) -> int:
        return int(self.added.numpy())

    def pack(self, rows: Arrays) -> Array:
        """[N, ...] columns as one [N, width] array, or tensors as one tensor."""
        xp, shape = ops_for(rows["reward"]), (rows["reward"].shape[0], -1)
        return xp.concat([xp.cast(xp.reshape(rows[n], shape), "float32") for n in self.columns])

    def _column(self, packed: tf.Tensor, name: str) -> tf.Tensor:
        column = self.columns[name]
        values = tf.reshape(packed[..., self._spans[name]], [*packed.shape[:-1], *column.shape])
        return tf.cast(values, column.dtype)

    def unpack(self, packed: tf.Tensor) -> Tensors:
        """The inverse of `pack`, in the graph."""
        return {name: self._column(packed, name) for name in self.columns}

    def add(self, packed: tf.Tensor) -> None:
        """Append packed rows, in the graph."""
        count = packed.shape[0]
        places = (self.added + tf.range(count, dtype=tf.int64)) % self.capacity
        self._rows.scatter_nd_update(places[:, None], packed)
        self.added.assign_add(count)

    @property
    def now(self) -> tf.Tensor:
        return self.added.read_value()

    def draw(self, size: int, seed: int, update: tf.Tensor, recency: Recency) -> tf.Tensor:
        count, own_key = self.now, keys.key(seed, "replay", update)
        if recency.sample == 1:
            return uniform_numbers(count, self.capacity, size, own_key)
        uniform = tf.random.stateless_uniform([size], own_key, dtype=tf.float64)
        return recency.draw(uniform, count, tf.clip_by_value(count, 1, self.capacity))

    def _places(self, numbers: tf.Tensor) -> tf.Tensor:
        return in_memory(numbers % self.capacity)

    def _rows_at(self, places: tf.Tensor, names: Sequence[str]) -> Tensors:
        packed = tf.gather(self._rows, places)
        return {name: self._column(packed, name) for name in names}

    def _cells(self, places: tf.Tensor, name: str) -> tf.Tensor:
        column, own = self.columns[name], self._spans[name]
        cells = places[..., None] * self._rows.shape[1] + np.arange(own.start, own.stop)
        values = tf.gather(tf.reshape(self._rows, [-1]), cells)
        return tf.cast(tf.reshape(values, [*places.shape, *column.shape]), column.dtype)

    def read(self, numbers: np.ndarray) -> Arrays:
        packed = tf.gather(self._rows, numbers % self.capacity).numpy()
        return {
            name: packed[:, self._spans[name]].reshape(len(numbers), *c.shape).astype(c.dtype)
            for name, c in self.columns.items()
        }

    def _write(self, start: int, rows: Arrays) -> None:
        self.added.assign(start)
        if len(rows["reward"]):
            self.add(tf.constant(self.pack(rows)))

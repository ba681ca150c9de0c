"""Replay for vector inputs: one variable, filled and sampled inside the compiled update."""

from typing import ClassVar

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.data.ring import Columns, Ring
from tfddpg.nn.weights import Tensors, counter
from tfddpg.ops import keys
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf


def uniform_numbers(count: tf.Tensor, capacity: int, size: int, key: tf.Tensor) -> tf.Tensor:
    """[size] draws among the rows that a ring still holds, once `count` have been added."""
    held = tf.clip_by_value(count, 1, capacity)
    return count - held + tf.random.stateless_uniform([size], key, 0, held, tf.int64)


class DeviceReplay(Ring):
    """A `Replay` that packs each row into float32s, so that a batch is one gather."""

    in_graph: ClassVar[bool] = True

    def __init__(self, columns: Columns, capacity: int, *, envs: int, n_steps: int) -> None:
        super().__init__(columns, capacity)
        self._envs, self._n_steps = envs, n_steps
        sizes = [int(np.prod(column.shape)) for column in columns.values()]
        ends = np.cumsum(sizes).tolist()
        self._places = {n: slice(e - s, e) for n, s, e in zip(columns, sizes, ends, strict=True)}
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
        values = tf.reshape(packed[..., self._places[name]], [*packed.shape[:-1], *column.shape])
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

    def sample(self, size: int, seed: int, update: tf.Tensor) -> Tensors:
        """A uniform batch, in the graph."""
        count, own_key = self.added.read_value(), keys.key(seed, "replay", update)
        return self.gather(uniform_numbers(count, self.capacity, size, own_key))

    def gather(self, numbers: tf.Tensor) -> Tensors:
        """The n-step windows that begin at these rows."""
        window = numbers + self._envs * tf.range(self._n_steps, dtype=tf.int64)[:, None]
        rows = tf.gather(self._rows, window % self.capacity)  # [N, B, width]
        last, length = rows[0], tf.ones_like(numbers, tf.int32)
        going = tf.ones_like(numbers, tf.bool)
        for step in range(1, self._n_steps):
            row = rows[step]
            going &= (window[step] < self.added) & self._column(row, "valid")
            going &= ~self._column(row, "first") & ~self._column(last, "terminated")
            last, length = tf.where(going[:, None], row, last), length + tf.cast(going, tf.int32)
        batch = {
            name: self._column(last if name.startswith(("next_", "terminated")) else rows[0], name)
            for name in self.columns
        }
        return batch | {"reward": self._column(rows, "reward"), "length": length}

    def read(self, numbers: np.ndarray) -> Arrays:
        packed = tf.gather(self._rows, numbers % self.capacity).numpy()
        return {
            name: packed[:, self._places[name]].reshape(len(numbers), *c.shape).astype(c.dtype)
            for name, c in self.columns.items()
        }

    def _write(self, start: int, rows: Arrays) -> None:
        self.added.assign(start)
        if len(rows["reward"]):
            self.add(tf.constant(self.pack(rows)))

"""Replay for vector inputs: one variable, filled and sampled inside the compiled update."""

from typing import ClassVar

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.data.recency import IMPARTIAL, Recency
from tfddpg.data.ring import Columns, Ring
from tfddpg.nn.weights import Tensors, counter
from tfddpg.ops import keys
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf
from tfddpg.runtime.fusion import in_memory


def uniform_numbers(count: tf.Tensor, capacity: int, size: int, key: tf.Tensor) -> tf.Tensor:
    """[size] draws among the rows that a ring still holds, once `count` have been added."""
    held = tf.clip_by_value(count, 1, capacity)
    return count - held + tf.random.stateless_uniform([size], key, 0, held, tf.int64)


class DeviceReplay(Ring):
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
        super().__init__(columns, capacity)
        self._envs, self._n_steps, self._recency = envs, n_steps, recency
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
        """A batch, in the graph."""
        count, own_key = self.added.read_value(), keys.key(seed, "replay", update)
        if self._recency.sample == 1:
            return self.gather(uniform_numbers(count, self.capacity, size, own_key))
        uniform = tf.random.stateless_uniform([size], own_key, dtype=tf.float64)
        held = tf.clip_by_value(count, 1, self.capacity)
        return self.gather(self._recency.draw(uniform, count, held))

    def gather(self, numbers: tf.Tensor) -> Tensors:
        """The n-step windows that begin at these rows. Only their ends are read whole."""
        window = numbers + self._envs * tf.range(self._n_steps, dtype=tf.int64)[:, None]
        places = in_memory(window % self.capacity)  # [N, B]
        start = end = tf.gather(self._rows, places[0])
        reward, length = self._column(start, "reward")[None], tf.ones_like(numbers, tf.int32)
        if self._n_steps > 1:
            reward, valid, first, terminated = (
                self._cells(places, name) for name in ("reward", "valid", "first", "terminated")
            )
            follows = (window[1:] < self.added) & valid[1:] & ~first[1:] & ~terminated[:-1]
            if self._recency.n_step:
                follows &= self._recency.may_go_on(numbers, self.added.read_value(), self._n_steps)
            going = tf.ones_like(numbers, tf.bool)
            for step in tf.unstack(follows):
                going &= step
                length += tf.cast(going, tf.int32)
            last = numbers + self._envs * tf.cast(length - 1, tf.int64)
            end = tf.gather(self._rows, in_memory(last % self.capacity))
        batch = {
            name: self._column(end if name.startswith(("next_", "terminated")) else start, name)
            for name in self.columns
        }
        return batch | {"reward": reward, "length": length}

    def _cells(self, places: tf.Tensor, name: str) -> tf.Tensor:
        """One narrow column of the rows at these places."""
        column, own = self.columns[name], self._places[name]
        cells = places[..., None] * self._rows.shape[1] + np.arange(own.start, own.stop)
        values = tf.gather(tf.reshape(self._rows, [-1]), cells)
        return tf.cast(tf.reshape(values, [*places.shape, *column.shape]), column.dtype)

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

"""Prioritised sampling of a replay's rows (Schaul et al. 2016), in the graph."""

import numpy as np

from tfddpg.core.records import State
from tfddpg.runtime.backend import tf

FAN = 16
#: Priorities are whole multiples of this, so that their sums are exact, in whichever order they
#: are taken. A tree rebuilt from a checkpoint then samples the same rows.
UNIT = 2.0**-16
MOST = 2**32  # units; 2**31 rows of it still sum within an int64


class Priorities:
    """A tree of sums over `capacity` places. Row `n` of the replay has place `n % capacity`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._levels: list[tf.Variable] = []  # [nodes, FAN] each, the leaves first
        nodes = capacity
        while not self._levels or nodes > 1:
            nodes = -(-nodes // FAN)
            self._levels.append(tf.Variable(tf.zeros([nodes, FAN], tf.int64), trainable=False))
        self._highest = tf.Variable(round(1 / UNIT), dtype=tf.int64, trainable=False)

    def _set(self, numbers: tf.Tensor, units: tf.Tensor) -> None:
        places = numbers % self._capacity
        for level in self._levels:
            level.scatter_nd_update(tf.stack([places // FAN, places % FAN], axis=1), units)
            places //= FAN
            units = tf.reduce_sum(tf.gather(level, places), axis=1)

    def add(self, numbers: tf.Tensor) -> None:
        """Give new rows the highest priority so far, so that each is likely to be seen."""
        self._set(numbers, tf.fill(numbers.shape, self._highest.read_value()))

    def update(self, numbers: tf.Tensor, priority: tf.Tensor) -> None:
        """Set the [B] priorities of [B] rows. None falls to zero."""
        units = tf.clip_by_value(tf.cast(tf.minimum(priority / UNIT, MOST), tf.int64), 1, MOST)
        self._highest.assign(tf.maximum(self._highest, tf.reduce_max(units)))
        self._set(numbers, units)

    def sample(
        self, size: int, key: tf.Tensor, count: tf.Tensor, beta: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The [size] numbers of rows drawn in proportion to their priority, and their weights.

        Args:
            count: Rows ever added.
            beta: 1 makes the weights undo the bias fully. The batch's largest weight is 1.
        """
        total = tf.maximum(tf.reduce_sum(self._levels[-1]), 1)
        left = tf.random.stateless_uniform([size], key, 0, total, tf.int64)
        places = tf.zeros([size], tf.int64)
        earlier = tf.constant(np.tri(FAN, dtype=np.int64))
        for level in reversed(self._levels):
            children = tf.gather(level, places)
            ends = tf.reduce_sum(children[:, None, :] * earlier, axis=2)
            passed = tf.cast(ends <= left[:, None], tf.int64)
            left -= tf.reduce_sum(passed * children, axis=1)
            places = places * FAN + tf.reduce_sum(passed, axis=1)
        leaves = tf.gather(children, places % FAN, batch_dims=1)
        units = tf.cast(leaves, tf.float32)
        numbers = count - 1 - (count - 1 - places) % self._capacity
        return numbers, (tf.reduce_min(units) / units) ** beta

    def state(self) -> State:
        """The priorities of the places in use, in units, and the highest so far."""
        leaves = self._levels[0].numpy().ravel()
        return State({"units": leaves[leaves > 0], "highest": np.asarray(self._highest.numpy())})

    def restore(self, state: State) -> None:
        """Rebuild the tree."""
        self._highest.assign(state.arrays["highest"])
        sums = state.arrays["units"]
        for level in self._levels:
            nodes = np.pad(sums, (0, level.shape[0] * FAN - len(sums))).reshape(-1, FAN)
            level.assign(nodes)
            sums = nodes.sum(axis=1)

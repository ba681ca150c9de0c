"""Stored steps of a search, read back as sequences with n-step value targets. In the graph.

Rows are numbered as a `Ring`'s are. Observations are kept in one of those, beside this table.
"""

from typing import NamedTuple

import numpy as np

from tfddpg.core.records import State
from tfddpg.data.device_replay import uniform_numbers
from tfddpg.nn.weights import Tensors, counter
from tfddpg.runtime.backend import tf

_COLUMNS = "action", "reward", "terminated", "first", "value"


class Window(NamedTuple):
    """`K + 1` positions from each of `B` rows, time first. Position `k` follows `k` actions.

    The target of a value is `known + discount * (the value after the step in the row `last`)`.
    """

    action: tf.Tensor  # [K, B] int32
    reward: tf.Tensor  # [K, B]; 0 after the episode's end
    policy: tf.Tensor  # [K + 1, B, A]; uniform after the episode's end
    real: tf.Tensor  # [K + 1, B] bool: the position was played
    over: tf.Tensor  # [K + 1, B] bool: it follows a true end. If neither, it is unknown
    known: tf.Tensor  # [K + 1, B]
    discount: tf.Tensor  # [K + 1, B]
    last: tf.Tensor  # [K + 1, B] int64
    searched: tf.Tensor  # [K + 1, B] the stored search's value after that step, if `has_search`
    has_search: tf.Tensor


class SearchTable:
    """Each step's action, reward and flags, and its search's results, which may change."""

    def __init__(self, capacity: int, actions: int, envs: int) -> None:
        self._capacity, self._actions, self._envs = capacity, actions, envs
        self._rows = tf.Variable(tf.zeros([capacity, len(_COLUMNS) + actions]), trainable=False)
        self.added = counter()

    def add(self, rows: Tensors) -> tf.Tensor:
        """Append [N, ...] rows, and give their numbers."""
        columns = tf.stack([tf.cast(rows[name], tf.float32) for name in _COLUMNS], axis=1)
        numbers = self.added + tf.range(columns.shape[0], dtype=tf.int64)
        self._put(numbers, tf.concat([columns, rows["policy"]], axis=1))
        self.added.assign_add(columns.shape[0])
        return numbers

    def _put(self, numbers: tf.Tensor, packed: tf.Tensor) -> None:
        self._rows.scatter_nd_update(numbers[:, None] % self._capacity, packed)

    def revise(self, numbers: tf.Tensor, value: tf.Tensor, policy: tf.Tensor) -> None:
        """Replace the results of these rows' searches."""
        kept = tf.gather(self._rows, numbers % self._capacity)[:, : len(_COLUMNS) - 1]
        self._put(numbers, tf.concat([kept, value[:, None], policy], axis=1))

    def sample(self, size: int, key: tf.Tensor) -> tf.Tensor:
        """The numbers of rows drawn uniformly."""
        return uniform_numbers(self.added.read_value(), self._capacity, size, key)

    def window(self, numbers: tf.Tensor, unroll: int, n_steps: int, discount: float) -> Window:
        """What follows these [B] rows, up to the end of each episode or the newest step."""
        steps = np.arange(unroll + n_steps + 1)
        places = numbers + self._envs * steps[:, None]
        rows = tf.gather(self._rows, places % self._capacity)
        action, reward, terminated, first, value = tf.unstack(rows[..., : len(_COLUMNS)], axis=-1)
        breaks = (places >= self.added) | (first > 0)
        length = tf.reduce_min(tf.where(breaks[1:], steps[1:, None], len(steps)), axis=0)
        inside, positions = steps[:, None] < length, steps[: unroll + 1, None]
        ended = tf.reduce_any(inside & (terminated > 0), axis=0)
        reward = tf.where(inside, reward, 0.0)

        ahead = steps - positions  # [K + 1, steps]
        weights = np.where((ahead >= 0) & (ahead < n_steps), discount ** np.abs(ahead), 0)
        stop = tf.minimum(positions + n_steps, length)
        powers = np.float32(discount ** np.arange(n_steps + 1))
        real, has_search = inside[: unroll + 1], stop < length
        goes_on = real & (has_search | ~ended)
        return Window(
            tf.cast(action[:unroll], tf.int32),
            reward[:unroll],
            tf.where(real[..., None], rows[: unroll + 1, :, len(_COLUMNS) :], 1 / self._actions),
            real,
            ~real & ended,
            tf.matmul(weights.astype(np.float32), reward),
            tf.where(goes_on, tf.gather(powers, tf.maximum(stop - positions, 0)), 0.0),
            numbers + self._envs * (stop - 1),
            value[n_steps:],
            has_search,
        )

    def state(self) -> State:
        """The rows in use, by their place, and their count."""
        count = int(self.added.numpy())
        rows = self._rows[: min(count, self._capacity)].numpy()
        arrays = {name: rows[:, place].copy() for place, name in enumerate(_COLUMNS)}
        return State(arrays | {"policy": rows[:, len(_COLUMNS) :].copy()}, {"count": count})

    def restore(self, state: State) -> None:
        """Hold the rows of `state`."""
        rows = np.column_stack([state.arrays[name] for name in (*_COLUMNS, "policy")])
        self._rows.assign(np.pad(rows, [(0, self._capacity - len(rows)), (0, 0)]))
        self.added.assign(state.meta["count"])

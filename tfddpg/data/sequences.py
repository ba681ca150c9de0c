"""Stored steps of a search, read back as sequences with n-step value targets. In the graph.

Rows are numbered as a `Ring`'s are. Observations are kept in one of those, beside this table.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from tfddpg.core.records import State
from tfddpg.data.device_replay import DeviceReplay, uniform_numbers
from tfddpg.nn.inputs import Column
from tfddpg.nn.weights import Tensors
from tfddpg.runtime.backend import tf

#: A column that says whether the next move is the same side's. Without it, discounts are all alike.
AGAIN = "again"


class Window(NamedTuple):
    """`K + 1` positions from each of `B` rows, time first. Position `k` follows `k` actions.

    The target of a value is `known + discount * (the value after the step in the row `last`)`.
    """

    action: tf.Tensor  # [K, B] int32, or [K, B, N] where actions are vectors
    reward: tf.Tensor  # [K, B]; 0 after the episode's end
    policy: tf.Tensor  # [K + 1, B, A]; uniform after the episode's end
    real: tf.Tensor  # [K + 1, B] bool: the position was played
    over: tf.Tensor  # [K + 1, B] bool: it follows a true end. If neither, it is unknown
    known: tf.Tensor  # [K + 1, B]
    discount: tf.Tensor  # [K + 1, B]
    last: tf.Tensor  # [K + 1, B] int64
    searched: tf.Tensor  # [K + 1, B] the stored search's value after that step, if `has_search`
    has_search: tf.Tensor
    again: tf.Tensor  # [K, B] 1 where the same side moves next, and 0 where the other does


class SearchTable(DeviceReplay):
    """Each step's action, reward and flags, and its search's results, which may change.

    Args:
        more: The shapes of further columns, or of `action` or `value` if that is not one number.
    """

    def __init__(
        self,
        capacity: int,
        actions: int,
        envs: int,
        more: Mapping[str, tuple[int, ...]] = MappingProxyType({}),
    ) -> None:
        single = dict.fromkeys(["action", "reward", "terminated", "first", "value"], ())
        shapes = {**single, **more, "policy": (actions,)}
        columns = {name: Column(shape, "float32") for name, shape in shapes.items()}
        super().__init__(columns, capacity, envs=envs, n_steps=1)

    def append(self, rows: Tensors) -> tf.Tensor:
        """Add [N, ...] rows, and give their numbers."""
        numbers = self.added + tf.range(rows["action"].shape[0], dtype=tf.int64)
        self.add(self.pack(rows))
        return numbers

    def revise(self, numbers: tf.Tensor, value: tf.Tensor, policy: tf.Tensor) -> None:
        """Replace the results of these rows' searches."""
        places = numbers % self.capacity
        rows = self._rows_at(places, list(self.columns)) | {"value": value, "policy": policy}
        self._rows.scatter_nd_update(places[:, None], self.pack(rows))

    def pick(self, size: int, key: tf.Tensor) -> tf.Tensor:
        """The numbers of rows drawn uniformly."""
        return uniform_numbers(self.now, self.capacity, size, key)

    def following(self, numbers: tf.Tensor, count: int) -> tuple[Tensors, tf.Tensor]:
        """The [count, B, ...] steps from these rows on, and whether each is of the same episode."""
        steps, window = np.arange(count)[:, None], self.window(numbers, count)
        rows = self._rows_at(window % self.capacity, list(self.columns))
        breaks = (window >= self.added) | (rows["first"] > 0)
        return rows, steps < tf.reduce_min(tf.where(breaks[1:], steps[1:], count), axis=0)

    def unrolled(
        self,
        numbers: tf.Tensor,
        unroll: int,
        n_steps: int,
        discount: float,
        scaled: Callable[[tf.Tensor], tf.Tensor] | None = None,
    ) -> Window:
        """What follows these [B] rows, up to the end of each episode or the newest step.

        Rewards and values are the mover's. With the column `AGAIN`, the discount changes its sign
        wherever the turn passes to the other side.
        """
        steps = np.arange(unroll + n_steps + 1)
        rows, inside = self.following(numbers, len(steps))
        length, positions = (
            tf.reduce_sum(tf.cast(inside, tf.int64), axis=0),
            steps[: unroll + 1, None],
        )
        ended = tf.reduce_any(inside & (rows["terminated"] > 0), axis=0)
        reward = tf.where(inside, scaled(rows["reward"]) if scaled else rows["reward"], 0.0)

        ahead = steps - positions  # [K + 1, steps]
        weights = np.float32(
            np.where((ahead >= 0) & (ahead < n_steps), discount ** np.abs(ahead), 0)
        )
        stop = tf.minimum(positions + n_steps, length)
        powers = np.float32(discount ** np.arange(n_steps + 1))
        real, has_search = inside[: unroll + 1], stop < length
        goes_on = real & (has_search | ~ended)
        later = tf.where(goes_on, tf.gather(powers, tf.maximum(stop - positions, 0)), 0.0)
        if AGAIN in rows:
            side = tf.math.cumprod(tf.where(inside, 2 * rows[AGAIN] - 1, 1.0), exclusive=True)
            known = side[: unroll + 1] * tf.matmul(weights, side * reward)
            later *= side[: unroll + 1] * side[n_steps:]
        else:
            known = tf.matmul(weights, reward)
        action = rows["action"][:unroll]
        return Window(
            action if self.columns["action"].shape else tf.cast(action, tf.int32),
            reward[:unroll],
            tf.where(real[..., None], rows["policy"][: unroll + 1], 1 / rows["policy"].shape[-1]),
            real,
            ~real & ended,
            known,
            later,
            numbers + self._envs * (stop - 1),
            rows["value"][n_steps:],
            has_search,
            rows.get(AGAIN, tf.fill(reward.shape, float(discount >= 0)))[:unroll],
        )

    def state(self) -> State:
        """The rows in use, by their place, and their count."""
        return State(self.read(np.arange(self.size)), {"count": self.count})

    def restore(self, state: State) -> None:
        """Hold the rows of `state`."""
        self._write(0, state.arrays)
        self.added.assign(state.meta["count"])

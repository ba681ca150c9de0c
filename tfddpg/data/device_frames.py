"""A copy of a replay's newest image planes on a device with memory of its own.

A batch then crosses to it as the numbers of its planes, and each plane only when it is new. The
host keeps them all too, so a checkpoint is the same wherever a run learns.
"""

import numpy as np

from tfddpg.data.frames import Frames
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.runtime.loops import write_rows

#: Planes are sent in blocks of one size, which one program takes.
BLOCK = 16


class DeviceFrames:
    """A ring with room for at least so many `planes` of these `frames`."""

    def __init__(self, frames: Frames, planes: int) -> None:
        self._frames, self._size, self._sent = frames, (planes // BLOCK + 2) * BLOCK, 0
        self._ring = tf.Variable(tf.zeros([self._size, *frames.shape], frames.dtype), False)
        self._write = Compiled(self._write_graph, "write_planes")

    def _write_graph(self, block: tf.Tensor, start: tf.Tensor) -> list[tf.Tensor]:
        self._ring.assign(write_rows(self._ring.read_value(), block, start))
        return []

    @property
    def oldest(self) -> int:
        """The number of the oldest plane that is sure to be held."""
        return max(self._frames.count + BLOCK - self._size, self._frames.oldest)

    def follow(self, *, anew: bool = False) -> None:
        """Send the planes that have been added, or `anew` all for which there is room."""
        oldest, count = self.oldest, self._frames.count
        first = oldest if anew else max(self._sent, oldest)
        for start in range(first - first % BLOCK, count, BLOCK) if first < count else ():
            block = self._frames.gather(np.arange(start, start + BLOCK).clip(oldest, count - 1))
            self._write(block, np.array(start % self._size))
        self._sent = count

    def gather(self, numbers: tf.Tensor) -> tf.Tensor:
        """As for `Frames`, in the graph."""
        return tf.gather(self._ring, numbers % self._size)

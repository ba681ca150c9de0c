"""What every replay offers, wherever it lives."""

from typing import Any, ClassVar, Protocol

import numpy as np

from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks
from tfddpg.core.spaces import Arrays
from tfddpg.data.device_replay import DeviceReplay
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.ring import Columns
from tfddpg.data.windows import IMPARTIAL, Recency
from tfddpg.ops.arrays import Array


class Replay(Stateful, Protocol):
    """The newest steps of a run, as rows that are numbered from its start."""

    #: Whether `unpack`, `add` and the members of `Windows` take tensors, or else NumPy arrays.
    in_graph: ClassVar[bool]

    @property
    def count(self) -> int:
        """Rows ever added."""

    @property
    def size(self) -> int:
        """Rows held."""

    @property
    def now(self) -> Array:
        """`count`, in the graph if the replay is."""

    def pack(self, rows: Arrays) -> Any:
        """[T * envs, ...] columns, time first, in the form that `add` takes."""

    def unpack(self, packed: Any) -> Arrays:
        """The inverse of `pack`."""

    def add(self, packed: Any) -> None:
        """Append rows."""

    def draw(self, size: int, seed: int, update: Array, recency: Recency) -> Array:
        """As in `Windows`."""

    def window(self, numbers: Array, length: int) -> Array:
        """As in `Windows`."""

    def sample(self, size: int, seed: int, update: Array) -> Arrays:
        """As in `Windows`."""

    def gather(self, numbers: Array) -> Arrays:
        """As in `Windows`."""

    def read(self, numbers: np.ndarray) -> Arrays:
        """Single steps by number, as they were added, on the host."""

    def chunks(self) -> Chunks:
        """The finished chunks, which can be written ahead of the next checkpoint."""


def make_replay(
    columns: Columns,
    capacity: int,
    *,
    envs: int,
    n_steps: int,
    in_graph: bool,
    recency: Recency = IMPARTIAL,
) -> Replay:
    """One in the graph takes all its memory at once. One on the host grows as it fills."""
    kind = DeviceReplay if in_graph else HostReplay
    return kind(columns, capacity, envs=envs, n_steps=n_steps, recency=recency)

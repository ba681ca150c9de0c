"""Replay in host memory that grows as it fills. Images are kept as shared planes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tfddpg.core.records import Chunks, State, prefixed, under
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.data.frames import Frames
from tfddpg.data.ring import Columns, HostRing
from tfddpg.data.windows import IMPARTIAL, Recency, Windows
from tfddpg.nn.inputs import Column
from tfddpg.ops.arrays import Array

if TYPE_CHECKING:
    from tfddpg.data.device_frames import DeviceFrames

_SIDES = ("inputs", "next_inputs")
#: A step brings one frame, and the first of an episode brings two.
_SPARE = 1.25


class HostReplay(Windows):
    """A `Replay` for `envs` environments. An input of shape [C, H, W] is an image."""

    in_graph: ClassVar[bool] = False

    def __init__(
        self,
        columns: Columns,
        capacity: int,
        *,
        envs: int,
        n_steps: int,
        recency: Recency = IMPARTIAL,
    ) -> None:
        super().__init__(envs, n_steps, recency)
        images = {k: c for k, c in under("inputs", columns).items() if len(c.shape) == 3}
        self._frames = {key: Frames(c.shape[1:], c.dtype) for key, c in images.items()}
        numbered = {key: Column(c.shape[:1], "int64") for key, c in images.items()}
        for side in _SIDES:
            columns = columns | prefixed(side, numbered)
        self.columns, self.rows = columns, HostRing(columns, capacity)
        self._on_device: dict[str, DeviceFrames] = {}

    def copy_to_device(self, rows: int, stack: int, room: float) -> None:
        """Keep the images of so many rows there too, as far as they fit into `room` bytes.

        `gather` then gives the numbers of planes that are there, for `with_images`.
        """
        from tfddpg.data.device_frames import DeviceFrames  # settings need no TensorFlow

        for key, frames in self._frames.items():
            planes = self.columns[f"inputs/{key}"].shape[0] // stack
            fitting = room / len(self._frames) / (np.prod(frames.shape) * frames.dtype.itemsize)
            self._on_device[key] = DeviceFrames(frames, int(min(_SPARE * planes * rows, fitting)))

    def with_images(self, sample: Arrays) -> Arrays:
        """What `gather` gave, in the graph, with images in the place of their planes' numbers."""
        for key, copy in self._on_device.items():
            for name in (f"{side}/{key}" for side in _SIDES):
                if len(sample[name].shape) == 2:
                    sample = sample | {name: copy.gather(sample[name])}
        return sample

    @property
    def count(self) -> int:
        """Rows ever added."""
        return self.rows.count

    @property
    def size(self) -> int:
        """Rows held."""
        return self.rows.size

    @property
    def now(self) -> np.ndarray:
        return np.array(self.count)

    @property
    def nbytes(self) -> int:
        """The memory in use."""
        rows = sum(array.nbytes for array in self.rows.arrays.values())
        return rows + sum(frames.nbytes for frames in self._frames.values())

    def pack(self, rows: Arrays) -> Arrays:
        """The rows as they are."""
        return rows

    unpack = pack

    def add(self, rows: Arrays) -> None:
        """Append [T * envs, ...] rows, time first."""
        begun = {key: frames.chunks_begun for key, frames in self._frames.items()}
        for key in self._frames:
            rows = rows | self._number_planes(key, rows)
        self.rows.add(rows)
        for key, frames in self._frames.items():
            if self.rows.oldest and frames.chunks_begun > begun[key]:
                frames.free_before(min(int(self.rows.arrays[f"{s}/{key}"].min()) for s in _SIDES))
        for copy in self._on_device.values():
            copy.follow()

    def _number_planes(self, key: str, rows: Arrays) -> Arrays:
        """Store the planes that the same environment's previous step did not have."""
        frames, now, after = self._frames[key], f"inputs/{key}", f"next_inputs/{key}"
        numbers = {name: np.empty(rows[name].shape[:2], np.int64) for name in (now, after)}
        for row in range(len(rows[now])):
            before = row - self._envs
            if before >= 0:
                previous = numbers[after][before].tolist()
            elif self.count:
                previous = self.rows.column(after, np.array(self.count + before)).tolist()
            else:
                previous = []
            known = frames.recent(previous, len(previous) * self._envs)
            for name in (now, after):
                numbers[name][row] = frames.intern(rows[name][row], known)
        return numbers

    def draw(self, size: int, seed: int, update: Array, recency: Recency) -> Array:
        rng = generator(seed, "replay", int(update))
        if recency.sample == 1:
            return rng.integers(self.rows.oldest, self.count, size)
        return recency.draw(rng.random(size), self.count, np.array(self.size))

    def _places(self, numbers: np.ndarray) -> Array:
        return np.minimum(numbers, self.count - 1) % self.rows.capacity

    def _cells(self, places: np.ndarray, name: str) -> Array:
        return self.rows.arrays[name][places]

    def _rows_at(self, places: np.ndarray, names: Sequence[str]) -> Arrays:
        return {name: self._cells(places, name) for name in names}

    def _with_planes(self, rows: Arrays, elsewhere: Mapping[str, "DeviceFrames"]) -> Arrays:
        for key, frames in self._frames.items():
            names = [f"{side}/{key}" for side in _SIDES]
            if key not in elsewhere or min(rows[n].min() for n in names) < elsewhere[key].oldest:
                rows |= {name: frames.gather(rows[name]) for name in names}
        return rows

    def gather(self, numbers: np.ndarray) -> Arrays:
        return self._with_planes(super().gather(numbers), self._on_device)

    def read(self, numbers: np.ndarray) -> Arrays:
        """Single steps by number, as they were added."""
        return self._with_planes(self.rows.read(numbers), {})

    def chunks(self) -> Chunks:
        """The finished chunks of rows and of planes."""
        chunks = self.rows.chunks()
        for key, frames in self._frames.items():
            chunks |= prefixed(f"frames/{key}", frames.chunks())
        return chunks

    def state(self) -> State:
        """The same format as `DeviceReplay`'s, plus the planes of each image."""
        state = self.rows.state()
        for key, frames in self._frames.items():
            state.arrays |= prefixed(f"frames/{key}", frames.state().arrays)
        return State(state.arrays, state.meta, self.chunks())

    def restore(self, state: State) -> None:
        """Hold the rows and planes of `state`."""
        row_chunks = {name: c for name, c in state.chunks.items() if name.startswith("rows-")}
        self.rows.restore(State(state.arrays, state.meta, row_chunks))
        for key, frames in self._frames.items():
            prefix = f"frames/{key}"
            chunks = {n: c for n, c in under(prefix, state.chunks).items() if "/" not in n}
            frames.restore(State(under(prefix, state.arrays), {}, chunks))
        for copy in self._on_device.values():
            copy.follow(anew=True)

"""Image planes, each kept once however many stacked observations it is part of."""

from functools import partial

import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.core.machine import gigabytes, memory_budget
from tfddpg.core.records import Chunks, State
from tfddpg.core.spaces import Arrays
from tfddpg.data.ring import spans

CHUNK_BYTES = 8 << 20


class Frames:
    """A growing list of [H, W] planes, numbered from the start of the run."""

    def __init__(self, shape: tuple[int, ...], dtype: str) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._per_chunk = max(1, CHUNK_BYTES // (int(np.prod(shape)) * self.dtype.itemsize))
        self._chunks: dict[int, np.ndarray] = {}
        self.count = 0

    @property
    def nbytes(self) -> int:
        """The memory in use."""
        return sum(chunk.nbytes for chunk in self._chunks.values())

    @property
    def oldest(self) -> int:
        """The number of the oldest plane held."""
        return min(self._chunks, default=0) * self._per_chunk

    @property
    def chunks_begun(self) -> int:
        """How many chunks have ever been allocated."""
        return -(-self.count // self._per_chunk)

    def __getitem__(self, number: int) -> np.ndarray:
        chunk, place = divmod(number, self._per_chunk)
        plane: np.ndarray = self._chunks[chunk][place]
        return plane

    def recent(self, numbers: list[int], planes_per_step: int) -> dict[bytes, int]:
        """Those of `numbers` that a new observation may share, by their content.

        Old planes are left out: one that never changes would otherwise keep its chunk, and so all
        later ones, from ever being freed.
        """
        floor = self.count - max(self._per_chunk, 64 * planes_per_step)
        return {self[number].tobytes(): number for number in numbers if number >= floor}

    def intern(self, planes: np.ndarray, known: dict[bytes, int]) -> list[int]:
        """The numbers of [C, H, W] planes. Those not equal to a `known` one are added to both."""
        numbers = []
        for plane in planes:
            content = plane.tobytes()
            if content not in known:
                known[content] = self.count
                self._append(plane)
            numbers.append(known[content])
        return numbers

    def _append(self, plane: np.ndarray) -> None:
        chunk, place = divmod(self.count, self._per_chunk)
        if chunk not in self._chunks:
            if self.nbytes > memory_budget():
                raise RunError(
                    f"the replay's images have filled memory ({gigabytes(self.nbytes)}). Start a "
                    "new run from this one (--init-from) with a smaller buffer_size"
                )
            self._chunks[chunk] = np.zeros((self._per_chunk, *self.shape), self.dtype)
        self._chunks[chunk][place] = plane
        self.count += 1

    def gather(self, numbers: np.ndarray) -> np.ndarray:
        """[..., H, W] planes for [...] numbers."""
        planes = np.empty((numbers.size, *self.shape), self.dtype)
        for slot, number in enumerate(numbers.ravel().tolist()):
            planes[slot] = self[number]
        return planes.reshape(*numbers.shape, *self.shape)

    def free_before(self, number: int) -> None:
        """Drop the chunks that hold only earlier planes."""
        self._chunks = {k: c for k, c in self._chunks.items() if k >= number // self._per_chunk}

    def _span(self, chunk: int) -> Arrays:
        start = chunk * self._per_chunk
        planes = self._chunks.get(chunk, np.zeros((0, *self.shape), self.dtype))
        return {"start": np.array(start, np.int64), "planes": planes[: self.count - start]}

    def chunks(self) -> Chunks:
        """The chunks that are full."""
        size = self._per_chunk
        full = [chunk for chunk in self._chunks if chunk < self.count // size]
        return {f"planes-{k * size}-{(k + 1) * size}": partial(self._span, k) for k in full}

    def state(self) -> State:
        """The full chunks, and the planes after them."""
        return State(self._span(self.count // self._per_chunk), {}, self.chunks())

    def restore(self, state: State) -> None:
        """Hold the planes of `state`."""
        self._chunks = {}
        for span in spans(state):
            self.count = int(span["start"])
            for plane in span["planes"]:
                self._append(plane)

"""The record from which episodes in progress are played again."""

from collections import deque
from collections.abc import Iterator, Mapping
from zlib import crc32

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.records import State
from tfddpg.core.spaces import Arrays, Space, field_name

#: An observation up to this many bytes is kept as it is, and summed only for a checkpoint.
KEPT_BYTES = 256
#: When so many steps are kept one by one, they are packed into arrays.
BLOCK = 2048
#: An episode that grows longer than this, or whose actions grow larger, is no longer recorded.
MOST_STEPS, MOST_BYTES = 2**20, 2**26
#: A checksum that nothing has.
_FORGOTTEN = -1


def checksums(observation: Arrays) -> list[int]:
    """A checksum of each row of [B, ...] leaves."""
    rows = zip(*[observation[name] for name in sorted(observation)], strict=True)
    return [crc32(b"".join([leaf.tobytes() for leaf in row])) for row in rows]


def arrays_of(stored: Arrays, envs: range) -> Arrays:
    """The part of a journal's state that is about these environments."""
    edges = np.concatenate([[0], np.cumsum(stored["length"])])
    start, stop = edges[envs.start], edges[envs.stop]
    by_env = ["episode", "length", *(name for name in stored if name.startswith("carried/"))]
    spans = dict.fromkeys(by_env, slice(envs.start, envs.stop))
    spans["checksums"] = slice(start + envs.start, stop + envs.stop)
    return {name: x[spans.get(name, slice(start, stop))] for name, x in stored.items()}


class Journal:
    """Each current episode's number and actions, and a checksum of each of its observations.

    An environment cannot be copied reliably, but an episode can be played again from its reset
    seed. Steps are kept for the whole batch, as far back as its oldest episode goes.
    """

    def __init__(self, actions: Mapping[str, Space], size: int) -> None:
        self._leaves, self._size = actions, size
        self.episodes, self.first_checksums = [0] * size, [0] * size
        self._blocks: deque[tuple[Arrays, np.ndarray]] = deque()  # [T, B, ...] and [T, B]
        self._recent: deque[tuple[Arrays, Arrays | list[int]]] = deque()
        self._start = self._count = 0  # the numbers of the first step kept, and of the next
        self._began, self._keeps, self._has_warned = [0] * size, False, False
        step_bytes = 8 + sum(x.size * np.dtype(x.dtype).itemsize for x in actions.values())
        self._longest = max(BLOCK, min(MOST_STEPS, MOST_BYTES // step_bytes))

    def begin(self, which: list[int], episodes: list[int], observation: Arrays) -> None:
        """Note that these environments have been reset."""
        self._keeps = sum(a.nbytes for a in observation.values()) <= KEPT_BYTES * len(which)
        for index, episode, checksum in zip(which, episodes, checksums(observation), strict=True):
            self.episodes[index], self.first_checksums[index] = episode, checksum
            self._began[index] = self._count
        self._drop_the_past()

    def _drop_the_past(self) -> None:
        oldest = min(self._began)
        while self._blocks and self._start + len(self._blocks[0][1]) <= oldest:
            self._start += len(self._blocks.popleft()[1])
        if not self._blocks:
            for _ in range(oldest - self._start):
                self._recent.popleft()
            self._start = oldest

    def add(self, actions: Arrays, observation: Arrays) -> None:
        """Note a step of all environments. Nothing may write to the arrays afterwards."""
        self._recent.append((actions, observation if self._keeps else checksums(observation)))
        self._count += 1
        if len(self._recent) >= BLOCK:
            self._pack()
        if not self._count % BLOCK and self._count - self._start > self._longest:
            self._forget_endless_episodes()

    def _pack(self) -> None:
        if steps := self._recent:
            leaves = self._leaves.items()
            actions = {n: np.array([step[0][n] for step in steps], x.dtype) for n, x in leaves}
            sums = [seen if isinstance(seen, list) else checksums(seen) for _, seen in steps]
            self._blocks.append((actions, np.array(sums, np.int64)))
            steps.clear()

    def _forget_endless_episodes(self) -> None:
        for index, began in enumerate(self._began):
            if self._count - began > self._longest:
                self._began[index], self.first_checksums[index] = self._count, _FORGOTTEN
        if _FORGOTTEN in self.first_checksums and not self._has_warned:
            self._has_warned = True
            notice(
                f"an episode has gone on for over {self._longest:,} steps, which is too long to "
                "play again. If the run is resumed, a new episode will begin. To end episodes, "
                "set max_episode_steps."
            )
        self._drop_the_past()

    def _whole(self) -> tuple[np.ndarray, Arrays, np.ndarray]:
        """[T, B] whether each step is in a current episode, its actions, and its checksums."""
        self._pack()
        blocks, skipped, size = self._blocks, min(self._began) - self._start, self._size
        actions = {
            name: np.concatenate(
                [np.zeros((0, size, *leaf.shape), leaf.dtype), *(each[name] for each, _ in blocks)]
            )[skipped:]
            for name, leaf in self._leaves.items()
        }
        sums = np.concatenate([np.zeros((0, size), np.int64), *(x for _, x in blocks)])[skipped:]
        self._blocks, self._start = deque([(actions, sums)]), self._start + skipped
        return np.arange(self._start, self._count)[:, None] >= self._began, actions, sums

    def steps(self) -> Iterator[tuple[np.ndarray, Arrays, np.ndarray]]:
        """For each step: [B] whether it is in a current episode, the actions, the checksums."""
        current, actions, sums = self._whole()
        for time, begun in enumerate(current):
            yield begun, {name: x[time] for name, x in actions.items()}, sums[time]

    def state(self) -> State:
        """The episodes, one after another. Each has one checksum more than it has actions."""
        current, actions, sums = self._whole()
        with_first = np.insert(sums, 0, self.first_checksums, axis=0)
        arrays = {
            "episode": np.array(self.episodes, np.int64),
            "length": current.sum(axis=0, dtype=np.int64),
            "checksums": with_first.T[np.insert(current, 0, True, axis=0).T],
        }
        for name, taken in actions.items():
            arrays[field_name("action", name)] = taken.swapaxes(0, 1)[current.T]
        return State(arrays)

    def restore(self, state: State) -> None:
        """Hold the episodes of `state`."""
        stored, lengths = state.arrays, state.arrays["length"]
        ends, envs = np.cumsum(lengths), np.arange(self._size)
        self._start, self._count = 0, int(lengths.max())
        self.episodes, self._began = stored["episode"].tolist(), (self._count - lengths).tolist()
        self.first_checksums = stored["checksums"][ends - lengths + envs].tolist()
        # Rows from before an episode began are never read.
        rows = np.maximum(ends - np.arange(self._count, 0, -1)[:, None], 0)
        actions = {name: stored[field_name("action", name)][rows] for name in self._leaves}
        self._blocks = deque([(actions, stored["checksums"][rows + envs + 1])])
        self._recent.clear()

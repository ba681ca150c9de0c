"""The record from which episodes in progress are played again."""

from collections import deque
from collections.abc import Iterator, Mapping
from zlib import crc32

import numpy as np

from tfddpg.core.records import State
from tfddpg.core.spaces import Arrays, Space, field_name

#: An observation up to this many bytes is kept as it is, and summed only for a checkpoint.
KEPT_BYTES = 256


def checksums(observation: Arrays) -> list[int]:
    """A checksum of each row of [B, ...] leaves."""
    rows = zip(*[observation[name] for name in sorted(observation)], strict=True)
    return [crc32(b"".join([leaf.tobytes() for leaf in row])) for row in rows]


def arrays_of(stored: Arrays, envs: range) -> Arrays:
    """The part of a journal's state that is about these environments."""
    edges = np.concatenate([[0], np.cumsum(stored["length"])])
    start, stop = edges[envs.start], edges[envs.stop]
    spans = dict.fromkeys(("episode", "length"), slice(envs.start, envs.stop))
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
        self._steps: deque[tuple[Arrays, Arrays | list[int]]] = deque()
        self._count, self._began = 0, [0] * size
        self._keeps = False

    def begin(self, which: list[int], episodes: list[int], observation: Arrays) -> None:
        """Note that these environments have been reset."""
        self._keeps = sum(a.nbytes for a in observation.values()) <= KEPT_BYTES * len(which)
        for index, episode, checksum in zip(which, episodes, checksums(observation), strict=True):
            self.episodes[index], self.first_checksums[index] = episode, checksum
            self._began[index] = self._count
        for _ in range(len(self._steps) - (self._count - min(self._began))):
            self._steps.popleft()

    def add(self, actions: Arrays, observation: Arrays) -> None:
        """Note a step of all environments. Nothing may write to the arrays afterwards."""
        self._steps.append((actions, observation if self._keeps else checksums(observation)))
        self._count += 1

    def steps(self) -> Iterator[tuple[np.ndarray, Arrays, np.ndarray]]:
        """For each step: [B] whether it is in a current episode, the actions, the checksums."""
        began = np.array(self._began)
        for number, (actions, seen) in enumerate(self._steps, self._count - len(self._steps)):
            sums = seen if isinstance(seen, list) else checksums(seen)
            yield began <= number, actions, np.array(sums)

    def state(self) -> State:
        """The episodes, one after another. Each has one checksum more than it has actions."""
        steps = self._steps = deque(  # a worker asks after each rollout, so the sums are kept
            step if isinstance(step[1], list) else (step[0], checksums(step[1]))
            for step in self._steps
        )
        current = np.array(self._began)[:, None] <= np.arange(self._count - len(steps), self._count)
        sums = np.array([self.first_checksums, *[step[1] for step in steps]], np.int64).T
        arrays = {
            "episode": np.array(self.episodes, np.int64),
            "length": current.sum(axis=1, dtype=np.int64),
            "checksums": sums[np.insert(current, 0, True, axis=1)],
        }
        for name, leaf in self._leaves.items():
            taken = np.array([step[0][name] for step in steps], leaf.dtype)
            by_env = taken.reshape(-1, self._size, *leaf.shape).swapaxes(0, 1)
            arrays[field_name("action", name)] = by_env[current]
        return State(arrays)

    def restore(self, state: State) -> None:
        """Hold the episodes of `state`."""
        stored, lengths = state.arrays, state.arrays["length"]
        ends, self._count = np.cumsum(lengths), int(lengths.max())
        envs = np.arange(self._size)
        self.episodes, self._began = stored["episode"].tolist(), (self._count - lengths).tolist()
        self.first_checksums = stored["checksums"][ends - lengths + envs].tolist()
        self._steps.clear()
        for back in range(self._count, 0, -1):  # rows from before an episode began are never read
            rows = np.maximum(ends - back, 0)
            actions = {name: stored[field_name("action", name)][rows] for name in self._leaves}
            self._steps.append((actions, stored["checksums"][rows + envs + 1].tolist()))

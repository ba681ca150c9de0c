"""Noticing copies of an environment that draw the same random numbers."""

from collections import Counter
from math import log
from zlib import crc32

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.records import Trajectory

#: How many episodes of how many copies are compared, and how many values of their first step.
EPISODES, COPIES, VALUES = 24, 64, 32
#: The likeness must be about this unlikely to be chance.
_ODDS = 1e4


class CloneWatch:
    """Compares the n-th episodes of the copies, by their start and by their first step.

    A value that changes from one episode to the next, but alike in two copies, comes from a source
    that their different seeds have not reached.

    Args:
        whole_starts: Compare only the start as a whole, since single values drift by themselves.
    """

    def __init__(self, size: int, *, whole_starts: bool = False) -> None:
        self._episodes: list[list[list[float]]] = [[] for _ in range(min(size, COPIES))]
        self._compared, self._whole_starts, self._done = 1, whole_starts, size < 2

    def __call__(self, rollout: Trajectory) -> None:
        """Take in the episodes that begin in a rollout."""
        if self._done or not rollout.first.any():
            return
        for time, env in np.argwhere((rollout.first & rollout.valid)[:, :COPIES]).tolist():
            if len(self._episodes[env]) < EPISODES:
                self._episodes[env].append(self._marks(rollout, time, env))
        count = min(map(len, self._episodes))
        if count > self._compared:
            self._compared, self._done = count, count == EPISODES
            self._compare(np.array([episodes[:count] for episodes in self._episodes]))

    def _marks(self, rollout: Trajectory, time: int, env: int) -> list[float]:
        start = crc32(b"".join(x[time, env].tobytes() for x in rollout.observation.values()))
        if self._whole_starts:
            return [start]
        parts = [x[time, env].ravel() for x in rollout.next_observation.values() if x.ndim < 5]
        paid = [x[time, env] for x in rollout.reward.values()]
        return [start, *np.concatenate([*paid, *parts])[:VALUES].tolist()]

    def _compare(self, marks: np.ndarray) -> None:
        """`marks` is [copies, episodes, kinds of mark]."""
        copies, episodes, kinds = marks.shape
        for kind in range(kinds):
            alike: dict[tuple[float, ...], list[int]] = {}
            for env, series in enumerate(marks[:, :, kind].tolist()):
                alike.setdefault(tuple(series), []).append(env)
            for values, envs in alike.items():
                if kind and list(values) in (sorted(values), sorted(values, reverse=True)):
                    continue  # such as the level of a curriculum
                surprise = sum(n * log(episodes / n) for n in Counter(values).values())
                if len(envs) == copies:
                    evidence = (copies - 1) * surprise
                else:  # among so many pairs, some agree by chance
                    evidence = surprise - 2 * log(copies)
                if len(envs) > 1 and evidence > log(_ODDS * (kinds if kind else 1)):
                    self._done = True
                    return notice(
                        f"environments {envs[0]} and {envs[1]} seem to play the same episodes: "
                        f"their first {episodes} differed from one to the next in the same way. "
                        "Draw all random numbers from self.np_random, after super().reset("
                        "seed=seed), or seed your own generator or data with that seed."
                    )
        return None

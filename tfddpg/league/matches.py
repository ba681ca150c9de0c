"""The games that a rollout has finished."""

from typing import NamedTuple

import numpy as np

from tfddpg.core.records import State, Trajectory
from tfddpg.league.policy import OUTCOME, SEAT


class Matches(NamedTuple):
    """N games of P players."""

    numbers: np.ndarray  # [N], as the `seater` was given them
    seats: np.ndarray  # [N, P]
    returns: np.ndarray  # [N, P]
    outcomes: np.ndarray  # [N, P]; NaN where the environment did not say
    lengths: np.ndarray  # [N]


class MatchTracker:
    """Follows the games in progress from one rollout into the next."""

    def __init__(self, envs: int, players: int) -> None:
        self._returns = np.zeros((envs, players))
        self._outcomes = np.full((envs, players), np.nan)
        self._began = np.zeros(envs, np.int64)

    def watch(self, steps: Trajectory, reward: np.ndarray, tick: int) -> Matches:
        """The games that ended in a rollout that began at `tick`, with its [T, B, P] rewards."""
        ended, found = steps.terminated | steps.truncated, []
        for time, first in enumerate(steps.first):
            self._returns[first], self._outcomes[first], self._began[first] = 0, np.nan, tick + time
            self._returns += reward[time]
            told = steps.next_observation[OUTCOME][time]
            np.copyto(self._outcomes, told, where=~np.isnan(told))
            envs = np.flatnonzero(ended[time])
            began = self._began[envs]
            results = steps.record[SEAT][time, envs], self._returns[envs], self._outcomes[envs]
            found.append((began * len(first) + envs, *results, tick + time + 1 - began))
        return Matches(*map(np.concatenate, zip(*found, strict=True)))

    def state(self) -> State:
        """The games so far."""
        named = {"returns": self._returns, "outcomes": self._outcomes, "began": self._began}
        return State({name: array.copy() for name, array in named.items()})

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        names = "returns", "outcomes", "began"
        self._returns, self._outcomes, self._began = (state.arrays[n].copy() for n in names)

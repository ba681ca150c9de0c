"""The policy that a run gives: a running average of the one that trains.

Each update moves a policy by noise as well as by progress, so the last one is often far worse than
those just before it. Their average has less of the noise, and costs no episode to find.
"""

import math
from collections.abc import Callable

import numpy as np

from tfddpg.core.interfaces import Policy, Stateful
from tfddpg.core.records import State
from tfddpg.core.spaces import Arrays

#: How often the weights are read in the time over which they are averaged.
_READINGS = 8


def _weights(state: State) -> Arrays:
    """Statistics and counts are of other types, and stay as they are in the latest policy."""
    return {name: x for name, x in state.arrays.items() if x.dtype == np.float32}


class WeightAverage:
    """Polynomial-decay averaging (Shamir & Zhang 2013), by the steps so far.

    The weights of step `t` count in proportion to `t ** (1 / share - 1)`. That depends on no total,
    so it suits a run wherever it stops. As a `Stateful`, it has the form of the policy, and so
    `load` takes it for one. A league's snapshots never change, and so stay as they are.

    Args:
        make: Gives another policy of the same kind.
    """

    def __init__(self, latest: Stateful, make: Callable[[], Policy], share: float) -> None:
        self._latest, self._copy, self._share = latest, make(), share
        self._weights: Arrays = {}  # empty until a step has been taken
        self._is_stale = True

    def _reading(self, step: int) -> int:
        return math.floor(_READINGS * math.log(step) / self._share)

    def next_reading(self, step: int) -> int:
        """A later step, before which `follow` takes in nothing."""
        due = math.exp((self._reading(step) + 1) * self._share / _READINGS) if step else 0
        return max(step + 1, math.floor(due))

    def follow(self, before: int, now: int) -> None:
        """Take in the weights if that is due, after an iteration between these steps."""
        self._is_stale = True
        if passed := self._reading(now) - self._reading(before) if before else math.inf:
            keep, old = np.float32(math.exp(-passed / _READINGS)), self._weights
            self._weights = {
                name: np.asarray(x + keep * (old.get(name, x) - x))
                for name, x in _weights(self._latest.state()).items()
            }

    def policy(self) -> Policy:
        """One that acts by the average."""
        if self._is_stale:
            self._copy.restore(self.state())
            self._is_stale = not self._weights
        return self._copy

    def state(self) -> State:
        """That of the averaged policy."""
        latest = self._latest.state()
        return State({n: self._weights.get(n, x) for n, x in latest.arrays.items()}, latest.meta)

    def restore(self, state: State) -> None:
        """Take the average. A run that resumes restores the policy that trains after this."""
        self._latest.restore(state)
        self._weights, self._is_stale = _weights(state.copied()), True

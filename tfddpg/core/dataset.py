"""A log of episodes, in whichever format it is kept."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec

#: What a column of a CSV log can be.
ColumnRole = Literal[
    "observation",
    "action",
    "reward",
    "next_observation",
    "terminated",
    "truncated",
    "episode",
    "step",
    "time",
    "ignore",
]


class LoggedEpisode(NamedTuple):
    """`T` consecutive steps, by leaf and in the environment's units."""

    observation: Arrays  # [T + 1, ...]
    action: Arrays  # [T, ...]
    reward: np.ndarray  # [T]
    terminated: bool  # the task ended with the last step. If not, the log or the time did
    legal: np.ndarray | None = None  # [T + 1, options] bool


class Dataset(NamedTuple):
    """A log that has been checked against `spec`.

    Attributes:
        steps: Those of all its episodes.
        episodes: Reads them, one at a time.
    """

    spec: EnvSpec
    steps: int
    episodes: Callable[[], Iterator[LoggedEpisode]]

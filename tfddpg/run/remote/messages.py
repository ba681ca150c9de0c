"""What passes between the learner and its workers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.records import State, Trajectory
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.source import EnvLike

#: Among a result's extras, where an episode has ended. The trajectory also ends one at a lost life.
ENDED = "tfddpg_ended"


class WorkerSpec(NamedTuple):
    """All that a worker needs to make its environments and its copy of the policy."""

    algorithms: list[Any]  # the run's, then any learner: a name, or the user's own as they gave it
    env: EnvLike
    settings: dict[str, Any]
    models: Mapping[str, Any]
    spec: EnvSpec
    directory: str


class WorkerResult(NamedTuple):
    """A worker's answer, after which it could be lost at no cost.

    Attributes:
        state: Its episodes in progress.
        restarted: [B] those that it had to begin anew.
        policy: Its policy's state, if that has just seen its first action mask.
        extras: [T, B] declared `info` keys, and `ENDED`.
        carried: As `Collector.carried` gives it.
    """

    state: State
    restarted: np.ndarray
    policy: State | None
    trajectory: Trajectory | None
    extras: Arrays
    carried: Arrays

"""What stands in the collector's place in a run that learns from a log alone."""

from typing import Any

import numpy as np

from tfddpg.core.records import State
from tfddpg.core.spaces import Arrays


class DatasetCollector:
    """It collects nothing, and counts updates as the run's steps."""

    def __init__(self, size: int) -> None:
        self.steps, self.restarted = 0, np.zeros(size, bool)

    def begin(self) -> None:
        """Nothing."""

    def run_iteration(self, agent: Any, until: int = 0) -> None:
        """One iteration's updates."""
        agent.learn_from_dataset()
        self.steps += agent.rollout_length

    def carried(self) -> Arrays:
        """Nothing."""
        return {}

    def state(self) -> State:
        """The count."""
        return State(meta={"steps": self.steps})

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        self.steps = state.meta["steps"]

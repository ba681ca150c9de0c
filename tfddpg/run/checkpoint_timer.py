"""When a checkpoint is due."""

import time
from collections.abc import Callable

from tfddpg.core.config import RunSettings

#: Without `checkpoint_every`: the steps between checkpoints, and the most of the time they take.
USUAL_STEPS, MOST_SHARE = 10_000, 0.005
#: Steps between writes of finished replay chunks, which bounds what a last checkpoint must write.
WRITE_AHEAD_EVERY = 1_000


def crossed(every: int, before: int, now: int) -> bool:
    """Whether a counter that jumps has passed a multiple of `every`. 0 means never."""
    return every > 0 and now // every > before // every


class CheckpointTimer:
    """Follows the clock since the last checkpoint."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._saved, self._took = clock, clock(), 0.0

    def saved(self, seconds: float = 0.0) -> None:
        """Note a checkpoint that took this long."""
        self._saved, self._took = self._clock(), seconds

    def is_due(self, config: RunSettings, before: int, now: int) -> bool:
        """Whether to save after the steps from `before` to `now`."""
        waited, every = self._clock() - self._saved, config.checkpoint_every
        if waited > 60 * config.checkpoint_minutes:
            return True
        if every is None:
            return crossed(USUAL_STEPS, before, now) and MOST_SHARE * waited >= self._took
        return crossed(every, before, now)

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


def checkpoint_interval(config: RunSettings) -> int:
    """The steps between the moments at which a run may save. 0 means never."""
    return USUAL_STEPS if config.checkpoint_every is None else config.checkpoint_every


class CheckpointTimer:
    """Follows the clock since the last checkpoint."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._saved, self._took = clock, clock(), 0.0

    def saved(self, seconds: float = 0.0) -> None:
        """Note a checkpoint that took this long."""
        self._saved, self._took = self._clock(), seconds

    def is_due(self, config: RunSettings, before: int, now: int) -> bool:
        """Whether to save after the steps from `before` to `now`."""
        waited = self._clock() - self._saved
        if waited > 60 * config.checkpoint_minutes:
            return True
        is_affordable = config.checkpoint_every is not None or MOST_SHARE * waited >= self._took
        return is_affordable and crossed(checkpoint_interval(config), before, now)

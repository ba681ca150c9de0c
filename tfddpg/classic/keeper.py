"""The run folder of a class that a user's own loop drives."""

import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack

from tfddpg.core.config import RunSettings
from tfddpg.core.interfaces import Agent, Stateful
from tfddpg.core.records import State
from tfddpg.run.loop import WRITE_AHEAD_EVERY
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.log import Log
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import LOG, RunFolder
from tfddpg.storage.run_writer import RunWriter


class Keeper:
    """Holds the folder's lock and log until `close`, or until nothing refers to it."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.log = folder, Log(folder.path / LOG)
        self._writer = RunWriter(folder, shared=True)
        stack = ExitStack()
        stack.callback(self._writer.close)
        stack.callback(self.log.close)
        self.close = weakref.finalize(self, stack.close)
        self._saved_clock = self._logged_clock = time.monotonic()
        self._logged_at = 0

    def begin(self, identity: Identity) -> None:
        """Start a run. What an earlier one logged without ever saving is dropped."""
        self._writer.describe(identity)
        self.log.restore(State())
        self.log.open(0)
        self.log.settings(0, identity.config)

    def resume(self, checkpoint: Checkpoint, parts: Mapping[str, Stateful]) -> None:
        """Go on from a checkpoint."""
        self._writer.restore(checkpoint, {**parts, "log": self.log})
        self._logged_at = checkpoint.manifest.time_step
        self.log.open(self._logged_at)

    def after_step(self, step: int, agent: Agent, config: RunSettings) -> bool:
        """Log and write ahead when it is time. Returns whether a checkpoint is due."""
        clock = time.monotonic()
        if step % config.log_every == 0:
            speed = (step - self._logged_at) / (clock - self._logged_clock)
            self.log.scalars(step, agent.metrics() | {"steps_per_second": speed})
            self._logged_at, self._logged_clock = step, clock
        if step % WRITE_AHEAD_EVERY == 0:
            self._writer.write_ahead(agent.chunks())
        every = config.checkpoint_every
        overdue = clock - self._saved_clock > 60 * config.checkpoint_minutes
        return overdue or (every > 0 and step % every == 0)

    def save(self, identity: Identity, step: int, parts: Mapping[str, Stateful], keep: int) -> None:
        """Write a checkpoint."""
        states = {name: part.state() for name, part in {**parts, "log": self.log}.items()}
        self._writer.save(identity, step, states, keep)
        self._writer.describe(identity)
        self._saved_clock = time.monotonic()

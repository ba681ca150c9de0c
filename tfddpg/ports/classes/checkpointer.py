"""The run folder of a class that a user's own loop drives."""

import time
import weakref
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar

from tfddpg.core.config import RunSettings
from tfddpg.core.errors import InputError
from tfddpg.core.interfaces import Agent, Stateful
from tfddpg.core.records import State
from tfddpg.core.spec import EnvSpec
from tfddpg.run import same_run
from tfddpg.run.checkpoint_timer import WRITE_AHEAD_EVERY, CheckpointTimer
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.log import Log
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import LOG, RunFolder
from tfddpg.storage.run_writer import RunWriter, versions


def identity_of(algorithm: str, name: str, spec: EnvSpec, config: RunSettings) -> Identity:
    """That of a run whose environment has only a name, so that no command can make it."""
    return Identity(
        algorithm=algorithm,
        env=name,
        env_typed=None,
        env_make_up=name,
        spaces=spec.to_json(),
        config=config.to_json(),
        versions=versions(),
    )


class Checkpointer:
    """Holds the folder's lock and log until `close`, or until nothing refers to it.

    Several objects of one process may open a folder, as when a notebook cell is run twice. Opening
    leaves the log alone, and none may save over a checkpoint that it has not loaded.
    """

    _saves: ClassVar[Counter[Path]] = Counter()

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self._log = folder, Log(folder.path / LOG)
        self._writer = RunWriter(folder, shared=True)
        stack = ExitStack()
        stack.callback(self._writer.close)
        stack.callback(self._log.close)
        self.close = weakref.finalize(self, stack.close)
        self._key = folder.path.resolve()
        self._saves_seen = self._saves[self._key]
        self._timer, self._logged_clock = CheckpointTimer(), time.monotonic()
        self._logged_at = 0
        self._log_start: tuple[State, Identity] | None = None

    @property
    def log(self) -> Log:
        """The log. Its first use drops what was logged after the checkpoint, or without one."""
        if not self.close.alive:
            raise InputError(f"This agent has closed {self.folder.path}. Make a new one to go on.")
        if self._log_start:
            (state, identity), self._log_start = self._log_start, None
            self._log.restore(state)
            self._log.open(self._logged_at)
            if not state.meta:
                self._log.settings(0, identity.config)
        return self._log

    def begin(self, identity: Identity) -> None:
        """Start a run."""
        self._writer.describe(identity)
        self._log_start = (State(), identity)

    def resume(self, checkpoint: Checkpoint, parts: Mapping[str, Stateful]) -> None:
        """Go on from a checkpoint."""
        self._writer.restore(checkpoint, parts)
        self._logged_at, self._saves_seen = checkpoint.manifest.time_step, self._saves[self._key]
        self._log_start = (checkpoint.states["log"], checkpoint.manifest)

    def after_step(self, step: int, agent: Agent, config: RunSettings) -> bool:
        """Log and write ahead when it is time. Returns whether a checkpoint is due."""
        clock = time.monotonic()
        if step % config.log_every == 0:
            speed = (step - self._logged_at) / (clock - self._logged_clock)
            self.log.scalars(step, agent.metrics() | {"steps_per_second": speed})
            self._logged_at, self._logged_clock = step, clock
        if step % WRITE_AHEAD_EVERY == 0:
            self._writer.write_ahead(agent.chunks())
        return self._timer.is_due(config, step - 1, step)

    def save(self, identity: Identity, step: int, parts: Mapping[str, Stateful], keep: int) -> None:
        """Write a checkpoint."""
        if self._saves_seen != self._saves[self._key]:
            raise InputError(
                f"Another agent in this program has saved to {self.folder.path}, and saving would "
                "replace its run. Give each agent its own dir= or seed=."
            )
        states = {name: part.state() for name, part in {**parts, "log": self.log}.items()}
        self._writer.save(identity, step, states, keep)
        self._saves[self._key] = self._saves_seen = self._saves_seen + 1
        self._writer.describe(identity)
        self._timer.saved()  # as if at no cost: these classes keep to their steps


def require_same(folder: RunFolder, what: str, stored: object, given: object) -> None:
    """Refuse a folder whose run differs from this one in `what`."""
    same_run.require_same(folder, what, stored, given, "Choose another folder.")

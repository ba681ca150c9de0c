"""What the classes share that a user's own loop drives: training, saving and resuming."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.agents.settings.replay import ReplayConfig, least_bytes_per_step
from tfddpg.algorithms.muzero.agent import MuZeroAgent
from tfddpg.core.errors import InputError, RunError, notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.machine import gigabytes, memory_budget
from tfddpg.core.records import State, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.data.replay import Replay
from tfddpg.ports.classes.checkpointer import Checkpointer, identity_of, require_same
from tfddpg.run.settings import report_changes, report_unused_settings, resumed_settings
from tfddpg.runtime.devices import on_device, report_precision
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import RunFolder, default_folder

C = TypeVar("C", bound=ReplayConfig)


class Driver(ABC, Generic[C]):
    """An agent that is told each transition. The constructor resumes from the newest checkpoint.

    Attributes:
        time_step: The number of the next step, from 1. A checkpoint is named for the last step
            done, so a run resumes at the saved step plus one.
    """

    _algorithm: ClassVar[str]
    _agent: OffPolicyAgent | MuZeroAgent
    _spec: EnvSpec

    def __init__(
        self, name: str, dir: str | os.PathLike[str] | None, config: C, settings: Mapping[str, Any]
    ) -> None:
        self._name, self.config, self.time_step, self._graph_logged = name, config, 1, False
        self._just_loaded = False
        folder = RunFolder(dir or default_folder(self._algorithm, name, config.seed))
        self._checkpointer, self.dir = Checkpointer(folder), folder.path
        try:
            if stored := self._newest():
                kept = stored.manifest.config
                self.config, changes = resumed_settings(type(config), kept, settings, self.dir)
                report_changes(changes)
            self._device = self.config.device
            with on_device(self._device, self.config.deterministic_ops):
                report_precision(self.config.mixed_precision)
                self._build()
            self._begin_episode()
            report_unused_settings(self.config, self._agent.policy.spec, settings)
            self._report_size()
            if stored:
                self._load(stored)
            else:
                self._checkpointer.begin(self._identity())
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _build(self) -> None:
        """Make `_agent` from `config`."""

    def _require_spaces(self, stored: EnvSpec) -> None:
        """Refuse a stored run whose spaces differ in a way that the name does not show."""
        require_same(self._checkpointer.folder, "pair of spaces", stored, self._spec)

    def _report_size(self) -> None:
        agent, size = self._agent, self.config.buffer_size
        needed = size * least_bytes_per_step(agent.policy.preprocessor, agent.policy.action_size)
        if needed > memory_budget():
            notice(
                f"a replay of {size:,} steps takes at least {gigabytes(needed)}, and there is "
                f"memory for {gigabytes(memory_budget())}. Pass a smaller buffer_size if this run "
                "will be long."
            )

    @property
    def _replay(self) -> Replay:
        return self._agent.replay

    def _begin_episode(self) -> None:
        self.episode_reward, self._first = 0.0, True
        self._began: float | None = None

    @contextmanager
    def _reading_a_step(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"Step {self.time_step} was not stored: {error}") from None

    def _notice_a_new_episode(self, inputs: Arrays) -> None:
        """After loading, begin one unless the user's environment goes on from the last step."""
        if self._just_loaded and not self._first:
            last = under("next_inputs", self._replay.read(np.array([self._replay.count - 1])))
            if not all(np.array_equal(last[name], seen) for name, seen in inputs.items()):
                self._begin_episode()
        self._just_loaded = False

    def _episode_points(self) -> dict[str, float]:
        """What to log about the episode so far."""
        return {"reward": self.episode_reward}

    def _after_storing(self, reward: float, ended: bool) -> None:
        """Train once the replay holds `learning_starts`, log, and save."""
        config, step = self.config, self.time_step
        self.episode_reward += reward
        self._began = began = self._began or time.monotonic()
        if self._replay.count >= config.learning_starts and step % config.train_freq == 0:
            for _ in range(config.updates_per_round):
                self.train()
        if ended or step % config.log_every == 0:
            points = self._episode_points() | {"living_time": time.monotonic() - began}
            self._checkpointer.log.scalars(step, points)
        if ended:
            self._end_episode()
        self.time_step += 1
        if self._checkpointer.after_step(step, self._agent, config):
            self.save_network()

    def _end_episode(self) -> None:
        self._begin_episode()

    def train(self) -> None:
        """One update of all networks and their targets, on a batch from the replay."""
        if not self._replay.size:
            raise InputError("train() needs transitions in the replay. Call perceive() first.")
        try:
            self._agent.update()
        except RunError as error:
            raise RunError(f"Stopped at step {self.time_step}: {error}.") from None
        if not self._graph_logged:
            self._checkpointer.log.graph(self._agent.graph())
            self._graph_logged = True

    def save_network(self) -> None:
        """Save everything: networks, optimisers, replay, noise and counters."""
        keep = self.config.keep_checkpoints
        self._checkpointer.save(self._identity(), self.time_step - 1, self._parts(), keep)

    save = save_network

    def load_network(self) -> None:
        """Return to the newest checkpoint, `time_step` included. With none, nothing changes."""
        if stored := self._newest():
            self._load(stored)

    def load_time_step(self) -> None:
        """Set `time_step` to the newest checkpoint's step plus one. With none, nothing changes."""
        if stored := self._newest():
            self.time_step = stored.manifest.time_step + 1

    def close(self) -> None:
        """Release the folder to other processes. It does not save."""
        self._checkpointer.close()

    def _identity(self) -> Identity:
        return identity_of(self._algorithm, self._name, self._agent.policy.spec, self.config)

    def _parts(self) -> dict[str, Stateful]:
        return self._agent.parts() | {"driver": self}

    def _newest(self) -> Checkpoint | None:
        folder = self._checkpointer.folder
        if not folder.checkpoints():
            if folder.leftovers() and folder.described_env() != self._name:
                folder.require_unused()
            return None
        stored = folder.newest()
        require_same(folder, "environment", stored.manifest.env, self._name)
        self._require_spaces(EnvSpec.from_json(stored.manifest.spaces))
        return stored

    def _load(self, stored: Checkpoint) -> None:
        self._checkpointer.resume(stored, self._parts())
        self.time_step, self._just_loaded = stored.manifest.time_step + 1, True

    def state(self) -> State:
        """The episode in progress."""
        meta = {
            "episode_reward": self.episode_reward,
            "seconds": self._began and time.monotonic() - self._began,
            "first": self._first,
            "graph_logged": self._graph_logged,
        }
        return State({}, meta)

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        meta = state.meta
        self.episode_reward, self._first = meta["episode_reward"], meta["first"]
        self._began = meta["seconds"] and time.monotonic() - meta["seconds"]
        self._graph_logged = meta["graph_logged"]

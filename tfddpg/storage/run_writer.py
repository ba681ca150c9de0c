"""Everything that writes to a run folder, under its lock."""

import contextlib
import itertools
import json
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

import numpy as np

import tfddpg
from tfddpg.core.errors import InputError, RunError
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks, State
from tfddpg.storage.checkpoint import (
    Checkpoint,
    ChunkStore,
    DamagedChunkError,
    read_checkpoint,
    write_checkpoint,
)
from tfddpg.storage.files import finish_interrupted_writes, publish_file, remove_folder
from tfddpg.storage.lock import Lock
from tfddpg.storage.manifest import FORMAT_VERSION, DamagedError, Identity, read_manifest
from tfddpg.storage.run_folder import BEST, CONFIG_FILE, RunFolder

_LEARNT = ("auxiliary", "policy", "weights", "optimiser")


def versions() -> dict[str, str]:
    """The versions that decide whether a run repeats bit for bit."""
    found = {"tfddpg": tfddpg.__version__, "python": platform.python_version()}
    for package in ("tensorflow", "numpy", "gymnasium"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


class RunWriter:
    """Holds a run's lock from its construction until `close`."""

    def __init__(self, folder: RunFolder, *, shared: bool = False) -> None:
        self.folder = folder
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            self._lock = Lock(folder.path, shared=shared)
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder.path}: {error.strerror}. Choose another --dir."
            ) from None
        self._chunks = ChunkStore(folder.path)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"cannot write to {self.folder.path}: {error.strerror}") from error

    def restore(self, checkpoint: Checkpoint, parts: Mapping[str, Stateful]) -> None:
        """Restore `parts`, and go on from this checkpoint. Newer, damaged ones are set aside."""
        try:
            for name, part in parts.items():
                part.restore(checkpoint.states[name])
        except DamagedChunkError as error:
            raise InputError(
                f"The replay of {self.folder.path} is damaged ({error}). Its weights are whole: "
                f"start a new run from them with --init-from. {self.folder.ways_on()}"
            ) from None
        self._chunks.continue_from(checkpoint.manifest)
        with self._writing():
            finish_interrupted_writes(self.folder.path)
            for step, path in self.folder.checkpoints().items():
                if step > checkpoint.manifest.time_step:
                    names = (
                        path.with_name(f"{path.name}.damaged{n or ''}") for n in itertools.count()
                    )
                    path.rename(next(name for name in names if not name.exists()))

    def describe(self, identity: Identity) -> None:
        """Write `config.json`. It is for people: a run resumes from its checkpoint's own copy."""
        data = {"format_version": FORMAT_VERSION, **identity.model_dump(exclude={"spaces"})}
        data["seed"] = identity.config["seed"]
        with self._writing():
            publish_file(
                self.folder.path / CONFIG_FILE, json.dumps(data, indent=2).encode() + b"\n"
            )

    def write_ahead(self, chunks: Chunks) -> None:
        """Write finished chunks now, so that the next checkpoint is quick."""
        if not self._chunks.has_written(chunks):
            with self._writing():
                self._chunks.store(chunks)

    def save(self, identity: Identity, step: int, states: Mapping[str, State], keep: int) -> Path:
        """Write a checkpoint, then delete all but the newest `keep`, and the chunks none needs."""
        _require_finite({name: states[name] for name in _LEARNT if name in states})
        path = self.folder.path / f"{identity.algorithm}-{step}"
        with self._writing():
            write_checkpoint(path, identity, step, states, self._chunks)
            found = self.folder.checkpoints()
            # The untrained one goes at once: falling back to it would be starting afresh.
            wanted = {step, *[s for s in found if s][-keep:]}
            manifests = []
            for other, other_path in found.items():
                if other not in wanted and other_path.name == f"{identity.algorithm}-{other}":
                    remove_folder(other_path)
                    continue
                with contextlib.suppress(DamagedError):
                    manifests.append(read_manifest(other_path))
            self._chunks.delete_unused(manifests)
        return path

    def best_score(self) -> float | None:
        """The mean return of the best policy, if a whole one is stored."""
        try:
            return read_checkpoint(self.folder.path / BEST).manifest.score
        except DamagedError:
            return None

    def save_best(
        self, identity: Identity, step: int, states: Mapping[str, State], score: float
    ) -> None:
        """Replace the best policy, and the other weights that go with it."""
        _require_finite(states)
        with self._writing():
            write_checkpoint(self.folder.path / BEST, identity, step, states, None, score)

    def close(self) -> None:
        """Release the lock."""
        self._lock.release()


def _require_finite(states: Mapping[str, State]) -> None:
    """ReLU can hide a NaN weight from the loss, so the weights are checked themselves."""
    for state in states.values():
        for name, array in state.arrays.items():
            if not np.isfinite(array).all():
                raise RunError(f"learning diverged: {name} is not finite. Lower learning_rate")

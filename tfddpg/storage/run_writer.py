"""Everything that writes to a run folder, under its lock."""

import contextlib
import json
import os
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

import numpy as np

import tfddpg
from tfddpg.core.errors import InputError, RunError, notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks, State
from tfddpg.storage.checkpoint import (
    Checkpoint,
    ChunkStore,
    DamagedChunkError,
    read_checkpoint,
    write_checkpoint,
)
from tfddpg.storage.files import finish_interrupted_writes, free_name, patiently, publish_file
from tfddpg.storage.lock import Lock
from tfddpg.storage.manifest import FORMAT_VERSION, MANIFEST, DamagedError, Identity
from tfddpg.storage.ownership import (
    CHECKPOINT_NAME,
    has_weights,
    own_files,
    remove_checkpoint,
    whole_manifest,
)
from tfddpg.storage.run_folder import BEST, CONFIG_FILE, RunFolder

_LEARNT = ("auxiliary", "policy", "weights", "optimiser")
_DAMAGED = ".damaged"


def versions() -> dict[str, str]:
    """The versions that decide whether a run repeats bit for bit."""
    found = {"tfddpg": tfddpg.__version__, "python": platform.python_version()}
    for package in ("tensorflow", "numpy", "gymnasium"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


class RunWriter:
    """Holds a run's lock from its construction until `close`.

    Args:
        overwrite: Remove the run that is there, at the first `save`.
    """

    def __init__(self, folder: RunFolder, *, shared: bool = False, overwrite: bool = False) -> None:
        self.folder, self.overwrites = folder, overwrite
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            self._lock = Lock(folder.path, shared=shared)
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder}: {error.strerror}. Choose another --dir."
            ) from None
        self._chunks, self._shared = ChunkStore(folder.path), shared
        #: The run's checkpoints by step, each with its chunks, so that no save reads them all.
        self._own: dict[int, tuple[Path, set[str]]] | None = None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"cannot write to {self.folder}: {error.strerror}") from error

    def restore(self, checkpoint: Checkpoint, parts: Mapping[str, Stateful]) -> None:
        """Restore `parts`, and go on from this checkpoint. Newer, damaged ones are set aside."""
        try:
            for name, part in parts.items():
                part.restore(checkpoint.states[name])
        except DamagedChunkError as error:
            raise InputError(
                f"The replay of {self.folder} is damaged ({error}). Its weights are whole: "
                f"start a new run from them with --init-from. {self.folder.ways_on()}"
            ) from None
        self._chunks.continue_from(checkpoint.manifest)
        self._own = None
        with self._writing():
            finish_interrupted_writes(self.folder.path, own_files)
            for step, path in self.folder.checkpoints().items():
                if step > checkpoint.manifest.time_step:
                    patiently(path.rename, free_name(path.with_name(path.name + _DAMAGED)))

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
            if self.overwrites:
                self._remove_the_run(identity)
            if os.path.lexists(path) and path not in self.folder.checkpoints().values():
                self._make_way(path, is_copy=(path / MANIFEST).exists() or has_weights(path))
            write_checkpoint(path, identity, step, states, self._chunks)
            if self._own is None or self._shared:
                self._own = {s: (p, _chunks_of(p)) for s, p in self.folder.checkpoints().items()}
            self._own[step] = path, _chunks_of(path)
            # The untrained one goes at once: falling back to it would be starting afresh.
            wanted = {step, *sorted(filter(None, self._own))[-keep:]}
            old = [
                p
                for s, (p, _) in self._own.items()
                if s not in wanted and p.name == f"{identity.algorithm}-{s}"
            ]
            try:
                self._remove(old)
            except PermissionError as error:  # on Windows, if the user has one open
                notice(f"cannot remove {error.filename} yet: {error.strerror}. The run goes on.")
        return path

    def _remove(self, checkpoints: list[Path]) -> None:
        """Delete these, and the chunks that neither the others nor the user's copies need."""
        gone = {chunk for path in checkpoints for chunk in _chunks_of(path)}
        for path in filter(os.path.lexists, checkpoints):
            remove_checkpoint(path)
        self._own = {s: own for s, own in (self._own or {}).items() if own[0] not in checkpoints}
        kept = {chunk for _, chunks in self._own.values() for chunk in chunks}
        for name in {*os.listdir(self.folder.path)} - {p.name for p, _ in self._own.values()}:
            with contextlib.suppress(PermissionError):  # as for lost+found
                if not _is_set_aside(entry := self.folder.path / name):
                    kept |= _chunks_of(entry)
        self._chunks.delete_unused(kept, gone)

    def _remove_the_run(self, successor: Identity) -> None:
        """The newest checkpoint goes last, so a crash leaves it or nothing to resume from."""
        folder = self.folder.path
        finish_interrupted_writes(folder, own_files)
        others = [*filter(_is_set_aside, folder.iterdir()), folder / BEST]
        self._remove([*(p for p in others if has_weights(p)), *self.folder.checkpoints().values()])
        self.describe(successor)
        self.overwrites, self._own = False, None

    def _make_way(self, path: Path, *, is_copy: bool = False) -> None:
        """Rename what the user keeps under a name that the run needs. Other folders are shared."""
        if is_copy or path.is_symlink() or path.is_file():
            patiently(path.rename, kept := free_name(path.with_name(f"{path.name}.kept")))
            notice(f"the run needs the name {path.name}, so what had it is now {kept.name}.")

    def best_score(self) -> float | None:
        """The mean return of the best policy, if a whole one is stored."""
        try:
            return read_checkpoint(self.folder.path / BEST).manifest.score
        except (DamagedError, NotADirectoryError):
            return None

    def save_best(
        self, identity: Identity, step: int, states: Mapping[str, State], score: float
    ) -> None:
        """Replace the best policy, and the other weights that go with it."""
        _require_finite(states)
        with self._writing():
            self._make_way(self.folder.path / BEST)
            write_checkpoint(self.folder.path / BEST, identity, step, states, None, score)

    def close(self) -> None:
        """Release the lock."""
        self._lock.release()


def _chunks_of(checkpoint: Path) -> set[str]:
    manifest = whole_manifest(checkpoint)
    return (
        {c.file for p in manifest.parts.values() for c in p.chunks.values()} if manifest else set()
    )


def _is_set_aside(path: Path) -> bool:
    """Whether it has the name that `restore` gives a damaged checkpoint."""
    name, mark, number = path.name.partition(_DAMAGED)
    return bool(mark and CHECKPOINT_NAME.fullmatch(name)) and (not number or number.isdigit())


def _require_finite(states: Mapping[str, State]) -> None:
    """ReLU can hide a NaN weight from the loss, so the weights are checked themselves."""
    for state in states.values():
        for name, array in state.arrays.items():
            if not np.isfinite(array).all():
                raise RunError(f"learning diverged: {name} is not finite. Lower learning_rate")

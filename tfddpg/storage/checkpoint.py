"""One checkpoint on disk: a manifest, a safetensors file per part, and shared chunks."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from tfddpg.core.records import Chunks, State, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.storage.files import TEMPORARY, checksum, patiently, publish_file, publish_folder
from tfddpg.storage.manifest import (
    MANIFEST,
    DamagedError,
    Identity,
    Manifest,
    Part,
    StoredFile,
    read_manifest,
)
from tfddpg.storage.ownership import own_chunks, own_files

CHUNK_FOLDER = "replay"
#: The part that holds the statistics of the first environment's wrappers.
WRAPPERS = "wrappers"


class DamagedChunkError(Exception):
    """A chunk that checkpoints share is missing or is not what was written."""


class Checkpoint(NamedTuple):
    """A checkpoint whose own files have been read and verified. Chunks are read on demand."""

    path: Path
    manifest: Manifest
    states: dict[str, State]


def _encode(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({k: np.require(v, requirements="C") for k, v in arrays.items()})


def _decode(folder: Path, stored: StoredFile, failure: type[Exception]) -> Arrays:
    try:
        data = (folder / stored.file).read_bytes()
    except FileNotFoundError:
        raise failure(f"{stored.file} is missing") from None
    if checksum(data) != stored.sha256:
        raise failure(f"{stored.file} does not match its checksum")
    return safetensors.numpy.load(data)


def read_checkpoint(path: Path, parts: Iterable[str] | None = None) -> Checkpoint:
    """Read some parts, or all. Raises `DamagedError` unless they are whole."""
    manifest, states = read_manifest(path), {}
    for name in manifest.parts.keys() if parts is None else manifest.parts.keys() & parts:
        part = manifest.parts[name]
        chunks: Chunks = {
            key: partial(_decode, path.parent / CHUNK_FOLDER, stored, DamagedChunkError)
            for key, stored in part.chunks.items()
        }
        states[name] = State(_decode(path, part, DamagedError), part.meta, chunks)
    return Checkpoint(path, manifest, states)


class ChunkStore:
    """Writes each chunk once. A file's name includes its checksum, so it is never overwritten."""

    def __init__(self, run: Path) -> None:
        self._folder = run / CHUNK_FOLDER
        self._written: dict[str, StoredFile] = {}

    def continue_from(self, manifest: Manifest) -> None:
        """Know the chunks of the checkpoint that the run goes on from, and no others."""
        self._written = {}
        for name, part in manifest.parts.items():
            self._written |= prefixed(name, part.chunks)

    def has_written(self, chunks: Chunks) -> bool:
        """Whether all of these were written, without asking the disk if they are still there."""
        return chunks.keys() <= self._written.keys()

    def store(self, chunks: Chunks) -> dict[str, StoredFile]:
        """Write those of `chunks` that are not on disk yet, and forget all others."""
        present = {path.name for path in self._folder.glob("*")} if chunks else set()
        kept = {name: stored for name, stored in self._written.items() if stored.file in present}
        self._written = {name: kept.get(name) or self._write(name, chunks[name]) for name in chunks}
        return self._written

    def _write(self, name: str, fetch: Callable[[], Arrays]) -> StoredFile:
        data = _encode(fetch())
        digest = checksum(data)
        file = f"{re.sub('[^A-Za-z0-9]+', '-', name.rpartition('/')[2])}-{digest[:16]}.safetensors"
        self._folder.mkdir(exist_ok=True)
        publish_file(self._folder / file, data)
        return StoredFile(file=file, sha256=digest)

    def delete_unused(self, kept: set[str], gone: set[str]) -> None:
        """Delete our chunks that are neither `kept` nor used by this process."""
        used = {stored.file for stored in self._written.values()} | kept
        files = {p: p.name.removeprefix(TEMPORARY) for p in self._folder.glob("*") if p.is_file()}
        ours = own_chunks(files.values(), used | gone)
        for path, name in files.items():
            if name in ours and path.name not in used:
                patiently(path.unlink)


def write_checkpoint(
    path: Path,
    identity: Identity,
    time_step: int,
    states: Mapping[str, State],
    chunk_store: ChunkStore | None = None,
    score: float | None = None,
) -> None:
    """Write a checkpoint aside, sync it and rename it. Its chunks reach the disk before it does."""
    chunks: Chunks = {}
    for name, state in states.items():
        chunks |= prefixed(name, state.chunks)
    stored = chunk_store.store(chunks) if chunk_store else {}
    files, parts = {}, {}
    for name, state in states.items():
        file = f"{name}.safetensors"
        files[file] = data = _encode(state.arrays)
        parts[name] = Part(
            file=file, sha256=checksum(data), meta=state.meta, chunks=under(name, stored)
        )
    manifest = Manifest(**identity.model_dump(), time_step=time_step, score=score, parts=parts)
    publish_folder(path, files | {MANIFEST: manifest.to_bytes()}, own_files)

"""Telling what tfddpg wrote in a run's folder from what its user has copied or put there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from tfddpg.core.errors import InputError
from tfddpg.storage.files import REPLACED, patiently, remove_folder
from tfddpg.storage.manifest import MANIFEST, DamagedError, Manifest, read_manifest

CHECKPOINT_NAME = re.compile(r"([a-z][a-z0-9]*)-(0|[1-9][0-9]*)")
_TELLTALES = "policy.safetensors", "optimiser.safetensors"
#: What a checkpoint is taken to consist of if its manifest cannot say.
_USUAL_PARTS = (
    *("policy", "weights", "optimiser", "auxiliary", "replay", "priorities", "searches"),
    *("league", "collector", "episodes", "loop", "log", "driver", "trainer", "wrappers"),
)
_CHUNK_FILE = re.compile(r"([A-Za-z0-9-]+)-[0-9a-f]{16}\.safetensors")
_USUAL_CHUNKS = {"rows-#-#", "planes-#-#"}

#: The algorithm and the seed, neither of which changes in the course of a run.
Owner = tuple[object, object]


def whole_manifest(folder: Path) -> Manifest | None:
    """The manifest in a folder, if it has one that this version can read."""
    try:
        return read_manifest(folder) if os.path.isfile(folder / MANIFEST) else None
    except (DamagedError, InputError):
        return None


def has_weights(folder: Path) -> bool:
    """Whether a folder holds files that every checkpoint has."""
    return any((folder / file).exists() for file in _TELLTALES)


def own_checkpoints(entries: Iterable[Path], owner: Owner) -> dict[Path, int]:
    """Those that are checkpoints of one run, whole or not, with their steps.

    A copy gives itself away by a name that is not its manifest's algorithm and step. Among
    checkpoints of several runs, those of `owner` count, if it has any.
    """
    whole: dict[Path, tuple[Owner, int]] = {}
    damaged: dict[Path, tuple[str, int]] = {}
    for entry in entries:
        if not (match := CHECKPOINT_NAME.fullmatch(entry.name.removeprefix(REPLACED))):
            continue
        named = match[1], int(match[2])
        if manifest := whole_manifest(entry):
            if named == (manifest.algorithm, manifest.time_step):
                whole[entry] = (manifest.algorithm, manifest.config.get("seed")), named[1]
        elif has_weights(entry):
            damaged[entry] = named
    whole = {entry: facts for entry, facts in whole.items() if facts[0] == owner} or whole
    algorithms = [run[0] for run, _ in whole.values()] or [owner[0]]
    found = {entry: step for entry, (_, step) in whole.items()}
    return found | {e: step for e, (name, step) in damaged.items() if {name, None} & {*algorithms}}


def own_files(checkpoint: Path) -> set[str]:
    """The names of the files that were written as this checkpoint."""
    if manifest := whole_manifest(checkpoint):
        return {MANIFEST, *(part.file for part in manifest.parts.values())}
    return {MANIFEST, *(f"{part}.safetensors" for part in _USUAL_PARTS)}


def remove_checkpoint(path: Path) -> None:
    """Delete a checkpoint's own files, and its folder if the user has put nothing else in it."""
    if path.is_symlink():  # the user has moved it elsewhere
        path.unlink()
        return
    own = own_files(path)
    if all(entry.name in own for entry in path.iterdir()):
        remove_folder(path)
        return
    for name in sorted(own, key=MANIFEST.__eq__):  # the manifest is last, to name what is left
        if (path / name).is_file():
            patiently((path / name).unlink)


def own_chunks(names: Iterable[str], known: Iterable[str]) -> set[str]:
    """Those named as the `known` ones are, but for their numbers. A copy has another word too."""

    def pattern(name: str) -> str | None:
        match = _CHUNK_FILE.fullmatch(name)
        return re.sub("[0-9]+", "#", match[1]) if match else None

    patterns = {*map(pattern, known), *_USUAL_CHUNKS} - {None}
    return {name for name in names if pattern(name) in patterns}

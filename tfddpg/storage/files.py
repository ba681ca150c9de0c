"""Writing so that a crash at any moment leaves either the old thing or the new one."""

import hashlib
import itertools
import os
import shutil
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

TEMPORARY = ".tfddpg-tmp-"
REPLACED = ".tfddpg-old-"
#: Windows cannot rename or delete what another program, such as a virus scanner, is reading.
_SECONDS_OF_PATIENCE = 10.0 if sys.platform == "win32" else 0.0

#: Gives the names of the files that we wrote in a folder.
OwnFiles = Callable[[Path], Collection[str]]


def checksum(data: bytes) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def write_synced(path: Path, data: bytes) -> None:
    """Write a file and wait until it is on the disk."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Wait until a folder's list of names is on the disk. Windows cannot open a folder for that."""
    if sys.platform == "win32":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def patiently(change: Callable[..., object], *arguments: Path) -> None:
    """Rename or delete something, once other programs have let go of it."""
    deadline = time.monotonic() + _SECONDS_OF_PATIENCE
    while True:
        try:
            change(*arguments)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def free_name(path: Path) -> Path:
    """`path`, with a number after it if that name is taken."""
    names = (path.with_name(f"{path.name}{number or ''}") for number in itertools.count())
    return next(name for name in names if not os.path.lexists(name))


def aside(path: Path, prefix: str = TEMPORARY) -> Path:
    """A hidden name beside `path`."""
    return path.with_name(prefix + path.name)


def publish_file(path: Path, data: bytes) -> None:
    """Create or replace a file in one step."""
    write_synced(aside(path), data)
    patiently(aside(path).replace, path)
    sync_folder(path.parent)


def publish_folder(path: Path, files: dict[str, bytes], own: OwnFiles = lambda _: ()) -> None:
    """Create or replace a folder. Between the two renames, `settled` finds the old one.

    Whatever the old one held besides its `own` files moves into the new one.
    """
    draft, old = aside(path), aside(path, REPLACED)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir()
        for name, data in files.items():
            write_synced(draft / name, data)
        sync_folder(draft)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    if path.exists():
        patiently(path.rename, old)
    patiently(draft.rename, path)
    sync_folder(path.parent)
    if old.exists():
        _retire(old, path, own)


def _retire(old: Path, new: Path, own: OwnFiles) -> None:
    ours = own(old)
    for entry in list(old.iterdir()):
        if entry.name not in ours:
            patiently(entry.rename, free_name(new / entry.name))
    remove_folder(old)


def settled(path: Path) -> Path:
    """`path`, or its previous version if a crash came while it was being replaced."""
    old = aside(path, REPLACED)
    return old if old.exists() and not path.exists() else path


def remove_folder(path: Path) -> None:
    """Delete a folder without ever showing half of it under its name."""
    shutil.rmtree(aside(path), ignore_errors=True)
    patiently(path.rename, aside(path))
    patiently(shutil.rmtree, aside(path))


def finish_interrupted_writes(folder: Path, own: OwnFiles) -> None:
    """Clear away what a crash left. Only the holder of the run's lock may call this."""
    for path in list(folder.glob(f"{TEMPORARY}*")):
        patiently(shutil.rmtree if path.is_dir() else os.unlink, path)
    for path in list(folder.glob(f"{REPLACED}*/")):
        original = path.with_name(path.name.removeprefix(REPLACED))
        if original.exists():
            _retire(path, original, own)
        else:
            patiently(path.rename, original)

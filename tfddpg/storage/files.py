"""Writing so that a crash at any moment leaves either the old thing or the new one."""

import hashlib
import os
import shutil
from pathlib import Path

TEMPORARY = ".tfddpg-tmp-"
REPLACED = ".tfddpg-old-"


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
    """Wait until a folder's list of names is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def aside(path: Path, prefix: str = TEMPORARY) -> Path:
    """A hidden name beside `path`."""
    return path.with_name(prefix + path.name)


def publish_file(path: Path, data: bytes) -> None:
    """Create or replace a file in one step."""
    write_synced(aside(path), data)
    aside(path).replace(path)
    sync_folder(path.parent)


def publish_folder(path: Path, files: dict[str, bytes]) -> None:
    """Create or replace a folder. Between the two renames, `settled` finds the old one."""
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
        path.rename(old)
    draft.rename(path)
    sync_folder(path.parent)
    if old.exists():
        remove_folder(old)


def settled(path: Path) -> Path:
    """`path`, or its previous version if a crash came while it was being replaced."""
    old = aside(path, REPLACED)
    return old if old.exists() and not path.exists() else path


def remove_folder(path: Path) -> None:
    """Delete a folder without ever showing half of it under its name."""
    shutil.rmtree(aside(path), ignore_errors=True)
    shutil.rmtree(path.rename(aside(path)))


def finish_interrupted_writes(folder: Path) -> None:
    """Clear away what a crash left. Only the holder of the run's lock may call this."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(REPLACED):
            original = path.with_name(path.name.removeprefix(REPLACED))
            if not original.exists():
                path.rename(original)
                continue
        elif not path.name.startswith(TEMPORARY):
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()

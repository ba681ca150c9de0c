"""One process per run folder."""

from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from filelock import BaseFileLock, FileLock, Timeout

from tfddpg.core.errors import InputError, notice
from tfddpg.core.paths import shown

LOCK_FILE = ".lock"


def _file_lock(folder: Path) -> BaseFileLock:
    """The kernel drops it when its process dies, so a killed run never blocks the next."""
    return FileLock(
        folder / LOCK_FILE, thread_local=False, fallback_to_soft=False, preserve_lock_file=True
    )


class Lock:
    """Holds a folder. `shared` ones may coexist in a process, as after a notebook cell is rerun."""

    _held: ClassVar[dict[Path, tuple[BaseFileLock, list["Lock"]]]] = {}

    def __init__(self, folder: Path, *, shared: bool = False) -> None:
        self._folder, self._shared = folder.resolve(), shared
        if self._folder in self._held and not (folder / LOCK_FILE).exists():  # it was made anew
            self._held.pop(self._folder)[0].release()
        if self._folder not in self._held:
            self._held[self._folder] = (self._acquire(folder), [])
        holders = self._held[self._folder][1]
        if holders and not (shared and holders[0]._shared):
            raise _busy(folder, "this process")
        holders.append(self)

    def _acquire(self, folder: Path) -> BaseFileLock:
        lock = _file_lock(self._folder)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise _busy(folder, "another process") from None
        except OSError as error:
            (folder / LOCK_FILE).open("a").close()  # a folder that cannot be written fails here
            notice(
                f"{shown(folder)} cannot be locked ({error.strerror}): start no second run on it."
            )
        return lock

    def release(self) -> None:
        """Let go. Doing so twice is harmless."""
        lock, holders = self._held.get(self._folder, (None, []))
        if lock and self in holders:
            holders.remove(self)
            if not holders:
                del self._held[self._folder]
                lock.release()


def wait_until_free(folder: Path) -> None:
    """Return once no other process holds the folder's lock. It must not be held here."""
    if (folder / LOCK_FILE).exists():
        with suppress(OSError):
            lock = _file_lock(folder)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                notice(f"waiting for the process that trains in {shown(folder)} to save and stop.")
                lock.acquire()
            lock.release()


def _busy(folder: Path, who: str) -> InputError:
    return InputError(
        f"{shown(folder)} is in use: {who} is training in it. Stop that one, or choose another "
        "--dir. `tfddpg eval` and `tfddpg.load` can read a run while it trains."
    )

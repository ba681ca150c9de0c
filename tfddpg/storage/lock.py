"""One process per run folder."""

import errno
import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from tfddpg.core.errors import InputError, notice

LOCK_FILE = ".lock"


class Lock:
    """A POSIX record lock. The kernel drops it when its process dies, and no child inherits it.

    Such a lock does not guard against its own process, so holders within it are counted here.
    `shared` ones may coexist, as the objects of a notebook cell that is run twice must.
    """

    _held: ClassVar[dict[Path, tuple[int, list["Lock"]]]] = {}

    def __init__(self, folder: Path, *, shared: bool = False) -> None:
        self._path, self._shared = folder.resolve() / LOCK_FILE, shared
        if self._path in self._held and not self._path.exists():  # deleted, and made anew
            os.close(self._held.pop(self._path)[0])
        if self._path not in self._held:
            self._held[self._path] = (self._acquire(folder), [])
        holders = self._held[self._path][1]
        if holders and not (shared and holders[0]._shared):
            raise _busy(folder, "this process")
        holders.append(self)

    def _acquire(self, folder: Path) -> int:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                os.close(descriptor)
                raise _busy(folder, "another process") from None
            notice(f"{folder} cannot be locked ({error.strerror}): start no second run on it.")
        return descriptor

    def release(self) -> None:
        """Let go. Doing so twice is harmless."""
        descriptor, holders = self._held.get(self._path, (-1, []))
        if self in holders:
            holders.remove(self)
            if not holders:
                del self._held[self._path]
                os.close(descriptor)


def wait_until_free(folder: Path) -> None:
    """Return once no other process holds the folder's lock. It must not be held here."""
    with suppress(OSError), (folder / LOCK_FILE).open("r+b") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            notice(f"waiting for the process that still trains in {folder} to save and stop.")
            fcntl.lockf(file, fcntl.LOCK_EX)


def _busy(folder: Path, who: str) -> InputError:
    return InputError(
        f"{folder} is in use: {who} is training in it. Stop that one, or choose another --dir. "
        "`tfddpg eval` and `tfddpg.load` can read a run while it trains."
    )

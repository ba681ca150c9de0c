"""Paths as users give them, and as messages show them."""

import os
import re
import shlex
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from tfddpg.core.errors import InputError, brief

_start: ContextVar[Path | None] = ContextVar("start", default=None)


def starting_directory() -> Path:
    """What relative paths start from: the working directory as it was at `from_here`."""
    return _start.get() or Path.cwd()


@contextmanager
def from_here() -> Iterator[None]:
    """Read users' paths from this working directory, and return to it, if a simulator leaves it.

    Inside another, paths still start where that one began.
    """
    with ExitStack() as stack:
        with suppress(FileNotFoundError):  # a directory that is gone leaves whole paths usable
            if threading.current_thread() is threading.main_thread():  # all threads share it
                stack.callback(_return_to, Path.cwd())
            stack.callback(_start.reset, _start.set(starting_directory()))
        yield


def _return_to(directory: Path) -> None:
    with suppress(OSError):
        os.chdir(directory)


def user_path(given: str | os.PathLike[str]) -> Path:
    """An absolute path, with `~` expanded, that holds even if the working directory changes.

    A simulator may change that directory, so call it before making one, or inside `from_here`.
    """
    if not isinstance(given, str | os.PathLike) or "\0" in (text := os.fspath(given)):
        raise InputError(f"Expected a path, but got {brief(given)}.")
    if Path(text).is_absolute():
        return Path(text)
    if not text.startswith("~"):
        return (starting_directory() / text).absolute()
    first, *rest = Path(text).parts
    home = os.path.expanduser(first)
    if home == first or (first != "~" and not os.path.isdir(home)):
        meant = Path("~", first[1:], *rest)
        raise InputError(
            f"The path {text} begins with {first}, which is no user's home folder. Write {meant} "
            f"for a path in your own, or {starting_directory() / text} if the ~ is in its name."
        )
    return Path(home, *rest).absolute()


def shown(path: Path) -> str:
    """A path for a message: from the working directory if it lies inside, and otherwise whole."""
    try:
        short = str(path.relative_to(starting_directory()))
    except (ValueError, OSError):
        return str(path)
    return str(path) if short.startswith(("~", "-")) else short


def quoted(*words: str | os.PathLike[str]) -> str:
    """Words of a command, as they are typed in this system's shell."""
    texts = [os.fspath(word) for word in words]
    return (
        " ".join(map(_quoted_for_windows, texts)) if sys.platform == "win32" else shlex.join(texts)
    )


def _quoted_for_windows(text: str) -> str:
    """For cmd.exe. `subprocess.list2cmdline` leaves the shell's own signs, such as &, bare."""
    if re.fullmatch(r"[\w+=:./\\-]+", text):
        return text
    return '"' + re.sub(r'(\\*)("|\Z)', lambda m: 2 * m[1] + 2 * m[2], text) + '"'

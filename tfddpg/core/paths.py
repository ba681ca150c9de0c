"""Paths as users give them, and as messages show them."""

import os
from pathlib import Path

from tfddpg.core.errors import InputError, brief


def user_path(given: str | os.PathLike[str]) -> Path:
    """An absolute path, with `~` expanded, that holds even if the working directory changes.

    Call it before any environment is made, since a simulator may change that directory.
    """
    if not isinstance(given, str | os.PathLike) or "\0" in (text := os.fspath(given)):
        raise InputError(f"Expected a path, but got {brief(given)}.")
    if not text.startswith("~"):
        return Path(text).absolute()
    first, *rest = Path(text).parts
    home = os.path.expanduser(first)
    if home == first or (first != "~" and not os.path.isdir(home)):
        meant = Path("~", first[1:], *rest)
        raise InputError(
            f"The path {text} begins with {first}, which is no user's home folder. Write {meant} "
            f"for a path in your own, or {Path(text).absolute()} if the ~ is part of the name."
        )
    return Path(home, *rest).absolute()


def shown(path: Path) -> str:
    """A path for a message: from the working directory if it lies inside, and otherwise whole."""
    try:
        short = str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)
    return str(path) if short.startswith(("~", "-")) else short

"""The two kinds of failure, and the way to tell a user about something that is not one."""

import difflib
import sys
from collections.abc import Iterable

from tqdm import tqdm


class InputError(ValueError):
    """A setting, environment or folder cannot be used. The command exits with status 2."""


class RunError(RuntimeError):
    """A run could not go on. Its last checkpoint is intact. The command exits with status 1."""


def notice(text: str) -> None:
    """Print one line to standard error, clear of any progress bar."""
    tqdm.write(f"tfddpg: {text}", file=sys.stderr)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {option.lower(): option for option in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[near[0]]}?" if near else ""


def brief(value: object, limit: int = 80) -> str:
    """`repr(value)`, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."

"""The two kinds of failure, and the way to tell a user about something that is not one."""

import difflib
import os
import sys
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import TextIO

from tqdm import tqdm


class InputError(ValueError):
    """A setting, environment or folder cannot be used. The command exits with status 2."""


class RunError(RuntimeError):
    """A run could not go on. Its last checkpoint is intact. The command exits with status 1."""


def say(text: str, stream: TextIO) -> None:
    """Print one line, clear of any progress bar.

    A reader that has gone, as `tee` has after Ctrl-C, must not cost the run its last checkpoint.
    """
    try:
        tqdm.write(text, file=stream)
        stream.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def notice(text: str) -> None:
    """Tell the user something on standard error."""
    say(f"tfddpg: {text}", sys.stderr)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {option.lower(): option for option in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[near[0]]}?" if near else ""


def brief(value: object, limit: int = 80) -> str:
    """`repr(value)`, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(names: Sequence[str]) -> str:
    """Names with commas between, of which a long list shows the first and the last."""
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])


def require_whole(name: str, number: object, least: int, most: int | None = None) -> None:
    """Raise `InputError` unless an argument is a whole number within these bounds."""
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < least:
        raise InputError(f"{name} should be a whole number from {least}, but is {brief(number)}.")
    if most is not None and int(number) > most:
        raise InputError(f"{name} is limited to {most:,}, but is {int(number):,}. Lower it.")


def require_new(path: Path) -> None:
    """Raise `InputError` unless a file or folder of that name can be made."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Choose another name, or delete it.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"There is no folder {path.parent} that {path.name} can be written in.")


def require_members(thing: object, names: Iterable[str], what: str) -> None:
    """Raise `InputError`, which names them, unless a user's object has all of these members."""
    if missing := [name for name in names if not hasattr(thing, name)]:
        own = thing.__name__ if isinstance(thing, type) else type(thing).__name__
        raise InputError(
            f"{what} {own} lacks {', '.join(missing)}. docs/adding-an-algorithm.md says what each "
            "member must be."
        )


_FORMATS = "csv tsv xls xlsx json parquet npz h5 hdf5 keras pb onnx tflite zip html htm pdf svg png"
_ENDINGS = {f".{name}" for name in [*_FORMATS.split(), "jpg", "eps", "tex", "md", "docx"]}


def require_ending(path: Path, what: str, *endings: str) -> None:
    """Raise `InputError` if a name promises another format. A folder has no `endings`."""
    if path.suffix.lower() in _ENDINGS.difference(endings):
        raise InputError(
            f"This writes {what}, but {path.name} names another format. Write "
            f"{path.stem}{endings[0] if endings else ''} instead."
        )

"""Ctrl-C, SIGTERM and a time limit as requests that the loop grants at its next boundary."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from numbers import Real
from types import FrameType
from typing import Any, Self

from tfddpg.core.errors import InputError, brief

#: Launchers such as `timeout` deliver one signal twice. Only a later Ctrl-C means "now".
_SAME_REQUEST_SECONDS = 1.0
#: Windows cannot send SIGTERM to another process. Ctrl-Break, which it can, takes its place.
TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGBREAK") if hasattr(signal, name)]


def deadline_after(minutes: float | None) -> float:
    """The `time.monotonic` that many minutes from now."""
    if minutes is None:
        return math.inf
    if isinstance(minutes, bool) or not isinstance(minutes, Real) or not 0 < minutes < math.inf:
        raise InputError(
            f"minutes should be a number above 0, such as 45 or 0.5, but is {brief(minutes)}."
        )
    return time.monotonic() + 60 * minutes


def minutes_until(deadline: float) -> float | None:
    """The inverse of `deadline_after`. A time that has passed gives the least that counts."""
    return None if deadline == math.inf else max((deadline - time.monotonic()) / 60, 1e-9)


class StopRequest:
    """Catches these signals while it is entered. A second Ctrl-C stops at once, without saving.

    Args:
        deadline: The `time.monotonic` from which it asks for a stop by itself.
    """

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline = deadline
        self._signal: int | None = None
        self._since = 0.0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, *TERMINATING):
                self._before[number] = signal.signal(number, self._catch)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _catch(self, number: int, _: FrameType | None) -> None:
        if self._signal is None:
            self._signal, self._since = number, time.monotonic()
            with contextlib.suppress(OSError):  # a raw write: the handler may interrupt a print
                os.write(2, b"\ntfddpg: saving after this iteration. Ctrl-C again skips that.\n")
        elif number == signal.SIGINT and time.monotonic() - self._since > _SAME_REQUEST_SECONDS:
            raise KeyboardInterrupt

    def __call__(self) -> bool:
        """Whether a signal has come, or the time is up."""
        return self._signal is not None or time.monotonic() >= self._deadline

    @property
    def is_late(self) -> bool:
        """Whether it is the time alone that asks for a stop."""
        return self._signal is None and self()

    @contextlib.contextmanager
    def without_deadline(self) -> Iterator[None]:
        """Meanwhile, only a signal asks for a stop."""
        deadline, self._deadline = self._deadline, math.inf
        try:
            yield
        finally:
            self._deadline = deadline

    def honour(self) -> None:
        """End the program as the signal would have, if one came."""
        if self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        if self._signal is not None:
            raise SystemExit(128 + self._signal)

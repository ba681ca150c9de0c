"""Ctrl-C and SIGTERM as requests that the loop grants at its next boundary."""

import contextlib
import os
import signal
import threading
import time
from types import FrameType
from typing import Any, Self

#: Launchers such as `timeout` deliver one signal twice. Only a later Ctrl-C means "now".
_SAME_REQUEST_SECONDS = 1.0


class StopRequest:
    """Catches both signals while it is entered. A second Ctrl-C stops at once, without saving."""

    def __init__(self) -> None:
        self._signal: int | None = None
        self._since = 0.0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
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
        """Whether a signal has come."""
        return self._signal is not None

    def honour(self) -> None:
        """End the program as the signal would have, if one came."""
        if self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        if self._signal is not None:
            raise SystemExit(128 + self._signal)

"""Noticing an environment that has stopped answering."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tfddpg.core.errors import RunError, notice

T = TypeVar("T")
_LOOKS = 10


class Pulse:
    """Numbers the calls into Python environments.

    Attributes:
        current: The one under way, or 0.
    """

    def __init__(self) -> None:
        self.current = self._count = 0

    def during(self, call: Callable[..., T], *arguments: Any) -> T:
        """Make one."""
        self.current = self._count = self._count + 1
        try:
            return call(*arguments)
        finally:
            self.current = 0


#: That of this process.
pulse = Pulse()


def silence(seconds: float) -> str:
    """What is said of an environment that hangs."""
    return (
        f"the environment gave no answer in {seconds:g} s. If it is only slow, raise step_timeout"
    )


@contextmanager
def watched(seconds: float | None) -> Iterator[None]:
    """Raise `RunError` inside a call that takes longer than this.

    It counts its own looks and not the clock, so a process that was suspended is not blamed. Only
    the main thread can be interrupted, and not inside native code: otherwise there is a notice.
    """
    if seconds is None:
        yield
        return
    done, overdue = threading.Event(), -1
    main = threading.main_thread()
    interrupts = threading.current_thread() is main

    def interrupt(*_: object) -> None:
        if pulse.current == overdue:
            raise RunError(silence(seconds))

    def watch() -> None:
        nonlocal overdue
        last, looks = 0, 0
        while not done.wait(seconds / _LOOKS):
            now = pulse.current
            last, looks = now, looks + 1 if now and now == last else 0
            if looks == _LOOKS and interrupts and main.ident:
                overdue = now
                signal.pthread_kill(main.ident, signal.SIGURG)
            elif looks == 2 * _LOOKS:
                notice(f"{silence(2 * seconds)}. It cannot be interrupted: kill this process.")

    before = signal.signal(signal.SIGURG, interrupt) if interrupts else None
    (thread := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if interrupts:
            signal.signal(signal.SIGURG, before or signal.SIG_DFL)

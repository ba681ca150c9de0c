"""Noticing an environment that has stopped answering."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tfddpg.core.errors import RunError, notice

T = TypeVar("T")
_LOOKS = 10

if sys.platform == "win32":
    _ALARM = signal.SIGINT  # no other signal wakes a thread that sleeps or waits

    def _sound_the_alarm() -> None:
        signal.raise_signal(_ALARM)

else:
    _ALARM = signal.SIGURG

    def _sound_the_alarm() -> None:
        signal.pthread_kill(threading.main_thread().ident or 0, _ALARM)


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
    done, overdue = threading.Event(), 0
    interrupts = threading.current_thread() is threading.main_thread()

    def interrupt(number: int, frame: Any) -> None:
        nonlocal overdue
        call, overdue = overdue, 0
        if not call and callable(before):  # the signal is somebody else's
            before(number, frame)
        elif call and pulse.current == call:
            raise RunError(silence(seconds))

    def watch() -> None:
        nonlocal overdue
        last, looks = 0, 0
        while not done.wait(seconds / _LOOKS):
            now = pulse.current
            last, looks = now, looks + 1 if now and now == last else 0
            if looks == _LOOKS and interrupts:
                overdue = now
                _sound_the_alarm()
            elif looks == 2 * _LOOKS:
                notice(f"{silence(2 * seconds)}. It cannot be interrupted: kill this process.")

    before = signal.signal(_ALARM, interrupt) if interrupts else None
    (thread := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if interrupts:
            signal.signal(_ALARM, before or signal.SIG_DFL)

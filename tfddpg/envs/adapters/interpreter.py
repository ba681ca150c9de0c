"""A function run in a new Python interpreter, for when this process must not be forked.

`multiprocessing`'s spawn would run the user's script again, which trains unless it is guarded.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from tfddpg.core.errors import InputError

_DRIVER = "libcuda.so.1"
_PROGRAM = """
import sys, cloudpickle
from multiprocessing.connection import Connection
sys.path[:] = cloudpickle.load(sys.stdin.buffer)
function, arguments = cloudpickle.load(sys.stdin.buffer)
function(Connection(int(sys.argv[1])), *arguments)
"""


def cuda_has_started() -> bool:
    """Whether any library has loaded NVIDIA's driver into this process."""
    try:
        ctypes.CDLL(_DRIVER, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


class Interpreter:
    """Calls `function(pipe, *arguments)`. It has what we use of `multiprocessing.Process`."""

    def __init__(self, function: Callable[..., None], pipe: Connection, *arguments: Any) -> None:
        try:
            task = cloudpickle.dumps((function, arguments))
        except Exception as error:  # whatever an object in a closure raises
            raise InputError(
                "CUDA has started in this program, so subprocesses must be sent the function that "
                f"makes the environment, and it cannot be copied: {error}. Pass an id or "
                "file.py:function, or set subprocesses to 0."
            ) from None
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(pipe.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[pipe.fileno()],
        )
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as sink:
            sink.write(cloudpickle.dumps(sys.path) + task)
        self.kill = self._process.kill

    @property
    def exitcode(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def join(self, seconds: float | None = None) -> None:
        """Wait for its end, or that long."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

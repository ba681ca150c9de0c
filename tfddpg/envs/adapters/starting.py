"""Starting the subprocess of some environments, by fork or by spawn.

A fork lets any function make the environments, so it is the default on Linux. CUDA does not survive
one, macOS's system libraries may not, and Windows has none.
"""

import ctypes
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tfddpg.core.errors import InputError, brief
from tfddpg.envs.adapters.interpreter import Interpreter

START_METHOD = "TFDDPG_START_METHOD"
_DRIVER = "libcuda.so.1"


class Pipe(Protocol):
    """What we use of `multiprocessing`'s `Connection`."""

    def send_bytes(self, message: bytes, /) -> None: ...
    def recv_bytes(self) -> bytes: ...
    def close(self) -> None: ...


class Process(Protocol):
    """What we use of `multiprocessing.Process`."""

    @property
    def exitcode(self) -> int | None: ...
    def join(self, seconds: float | None = None, /) -> None: ...
    def kill(self) -> None: ...


def cuda_has_started() -> bool:
    """Whether any library has loaded NVIDIA's driver into this process."""
    try:
        ctypes.CDLL(_DRIVER, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def start_method() -> str:
    """Either "fork" or "spawn": the one that the user's variable names, or else the safe one."""
    asked, offered = os.environ.get(START_METHOD), multiprocessing.get_all_start_methods()
    if not asked:
        return "fork" if sys.platform == "linux" and not cuda_has_started() else "spawn"
    if asked not in (known := [name for name in ("fork", "spawn") if name in offered]):
        raise InputError(
            f"{START_METHOD} should be {' or '.join(known)} on this system, but is {brief(asked)}. "
            "Correct it, or unset it."
        )
    return asked


def start(
    serve: Callable[..., None], make: Callable[[], Any], *arguments: Any, others: Sequence[Pipe]
) -> tuple[Pipe, Process]:
    """Call `serve(pipe, make, *arguments)` in a new process, and give our end of that pipe.

    Args:
        others: Our ends of earlier pipes, which a fork must let go of, or they would never close.
    """
    if start_method() == "spawn":
        spawned = Interpreter(serve, make, *arguments)
        return spawned.pipe, spawned
    ours, theirs = multiprocessing.Pipe()

    def forked() -> None:
        for inherited in (*others, ours):
            inherited.close()
        serve(theirs, make, *arguments)

    with theirs:
        (process := multiprocessing.get_context("fork").Process(target=forked)).start()
    return ours, process

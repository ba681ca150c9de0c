"""Spawning: a new Python interpreter that is sent the function which makes the environment.

`multiprocessing`'s own spawn would run the user's script again, which trains unless it is guarded.
"""

import contextlib
import copy
import multiprocessing.connection
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import gymnasium as gym
import pettingzoo

from tfddpg.core.errors import InputError
from tfddpg.core.paths import starting_directory

_PROGRAM = f"""
import pickle, signal, sys
for name in {{"SIGINT", "SIGBREAK"}} & vars(signal).keys():
    signal.signal(getattr(signal, name), lambda *_: None)
sys.path[:], sys.argv[:], handle, task = pickle.load(sys.stdin.buffer)
from {__name__} import _their_end
serve, arguments = pickle.loads(task)
serve(_their_end(handle), *arguments)
"""
_ADVICE = "Pass an id or file.py:function, or set subprocesses to 0."


class Interpreter:
    """Calls `serve(pipe, make, *arguments)`. It has what we use of `multiprocessing.Process`.

    Attributes:
        pipe: Our end.
    """

    def __init__(self, serve: Callable[..., None], make: Callable[[], Any], *arguments: Any):
        task = cloudpickle.dumps((serve, (_CopiedFactory(make), *arguments)))
        ours, theirs = multiprocessing.Pipe()
        self.pipe: Any = ours
        if sys.platform == "win32":
            self.pipe = _WindowsPipe(ours)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                cwd=starting_directory(),
                **_handing_over(handle := theirs.fileno()),
            )
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as sink:  # the pipe tells of a death
            pickle.dump((sys.path, sys.argv, handle, task), sink)

    @property
    def exitcode(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def join(self, seconds: float | None = None) -> None:
        """Wait for its end, or that long."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def kill(self) -> None:
        """End it at once."""
        self._process.kill()


def _registries() -> list[dict[str, Any]]:
    return [gym.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry]


class _CopiedFactory:
    """A function that makes an environment, with the ids that this program has registered.

    It is unpacked at its first call, so that a failure is reported like any of the environment's.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        try:
            self._packed = cloudpickle.dumps(make)
        except Exception as error:  # whatever an object in a closure raises
            raise InputError(
                "Subprocesses are spawned here, not forked, so they must be sent the function that "
                f"makes the environment, and it cannot be copied: {error}. {_ADVICE}"
            ) from None
        self._specs: list[tuple[int, str, bytes]] = []
        for number, registry in enumerate(_registries()):
            for name, spec in registry.items():
                with contextlib.suppress(Exception):  # it matters only if that id is asked for
                    self._specs.append((number, name, cloudpickle.dumps(_without_main(spec))))

    @cached_property
    def _make(self) -> Callable[[], Any]:
        try:
            make: Callable[[], Any] = pickle.loads(self._packed)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A spawned subprocess cannot import what makes the environment: {error}. {_ADVICE}"
            ) from None
        for number, name, packed in self._specs:
            with contextlib.suppress(Exception):
                _registries()[number][name] = pickle.loads(packed)
        warnings.filterwarnings("ignore", ".*Overriding environment")  # as its module registers it
        return make

    def __call__(self) -> Any:
        return self._make()


def _without_main(spec: Any) -> Any:
    """With the class itself for an entry point in the user's script, which is not run again."""
    home, _, name = str(spec.entry_point).partition(":")
    if home == "__main__":
        spec = copy.copy(spec)
        spec.entry_point = getattr(sys.modules[home], name)
    return spec


if sys.platform == "win32":
    import _winapi

    def _handing_over(handle: int) -> dict[str, Any]:
        os.set_handle_inheritable(handle, True)
        return {
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}),
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,  # which Ctrl-C does not reach
        }

    def _their_end(handle: int) -> Any:
        os.set_handle_inheritable(handle, False)
        return multiprocessing.connection.PipeConnection(handle)

    class _WindowsPipe:
        """Outlasts Ctrl-C, at which Windows' own gives up a message even if nothing is raised."""

        def __init__(self, pipe: Any) -> None:
            self._pipe, self.close = pipe, pipe.close

        def send_bytes(self, message: bytes) -> None:
            writing, _ = _winapi.WriteFile(self._pipe.fileno(), message, overlapped=True)
            writing.GetOverlappedResult(True)

        def recv_bytes(self) -> Any:
            while True:
                with contextlib.suppress(InterruptedError):
                    if self._pipe.poll(None):
                        return self._pipe.recv_bytes()

else:

    def _handing_over(handle: int) -> dict[str, Any]:
        return {"pass_fds": [handle]}

    def _their_end(handle: int) -> Any:
        os.set_inheritable(handle, False)  # or a simulator's own child would keep it open
        return multiprocessing.connection.Connection(handle)

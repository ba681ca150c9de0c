"""Environments that step side by side in subprocesses.

`starting.py` forks or spawns them. Messages are named arrays, as plain bytes.
"""

import contextlib
import json
import marshal
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, RunError
from tfddpg.core.records import Requirements, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.forms import StepResult
from tfddpg.envs.adapters.instance import EnvInstance
from tfddpg.envs.adapters.reseeding import part_ways
from tfddpg.envs.adapters.starting import Pipe, Process, start
from tfddpg.envs.adapters.stepper import Stepper, env_names, make_stepper, require_alike, unlike
from tfddpg.envs.adapters.team_stepper import TeamStepper

_SECONDS_TO_CLOSE = 5.0
_ARRAYS, _BAD_INPUT, _FAILED = b"a", b"i", b"f"
MOST_INFO_VALUES = 256


class Subprocesses:
    """A `Stepper` whose environments are shared out among processes.

    Args:
        make_here: If given, this process steps the last share, and this makes so many for it.
    """

    def __init__(
        self,
        make: Callable[[], EnvInstance],
        spec: EnvSpec,
        size: int,
        processes: int,
        needs: Requirements,
        make_here: Callable[[int], Sequence[EnvInstance]] | None = None,
    ) -> None:
        self.spec, self.size = spec, size
        #: Whether steps send their whole `info` back, as far as JSON can hold it.
        self.sends_infos = False
        shares = np.array_split(np.arange(size), processes + bool(make_here))
        self._spans = [slice(int(share[0]), int(share[-1]) + 1) for share in shares]
        self._pipes: list[Pipe] = []
        self._processes: list[Process] = []
        names = env_names(size)
        try:
            for span in self._spans[:processes]:
                pipe, process = start(_serve, make, names, span, needs, others=self._pipes)
                self._pipes.append(pipe)
                self._processes.append(process)
            if make_here:  # only now, so that no fork inherits them
                own = names[self._spans[-1]]
                self._here = make_stepper(make_here(len(own)), needs, own)
            for number in range(processes):
                hello = self._receive(number)
                self.carries = bool(hello["carries"])
                found = EnvSpec.from_json(json.loads(hello["spec"].tobytes()))
                if found != spec:
                    raise unlike(spec, found)
        except BaseException:
            self.close()
            raise

    def reset(self, which: Sequence[int], seeds: Sequence[int]) -> StepResult:
        """Begin an episode from each seed."""
        return self._ask(which, {"seeds": np.array(seeds)})

    def step(self, which: Sequence[int], actions: Arrays) -> StepResult:
        """Take [N, ...] actions."""
        asked = {"infos": np.zeros(len(which), bool)} if self.sends_infos else {}
        return self._ask(which, prefixed("action", actions) | asked)

    def carried(self, which: Sequence[int]) -> Arrays:
        """The state that outlasts their episodes."""
        return _joined(self._answers(which, {}))

    def carry(self, which: Sequence[int], arrays: Arrays) -> None:
        """Return to what `carried` gave."""
        self._answers(which, prefixed("carried", arrays))

    def _answers(self, which: Sequence[int], arrays: Arrays) -> list[Arrays]:
        places, asked, answers = np.array(which), [], []
        for number, span in enumerate(self._spans):
            rows = (
                span if len(which) == self.size else (span.start <= places) & (places < span.stop)
            )
            if not len(own := places[rows] - span.start):
                continue
            request = {name: array[rows] for name, array in arrays.items()} | {"which": own}
            if number == len(self._pipes):
                answers.append(_answer(self._here, request))
                continue
            with contextlib.suppress(OSError):  # `_receive` says that the process has gone
                self._pipes[number].send_bytes(_packed(request))
            asked.append(number)
        return [*map(self._receive, asked), *answers]

    def _ask(self, which: Sequence[int], arrays: Arrays) -> StepResult:
        answers = self._answers(which, arrays)
        if masks := [answer["legal"] for answer in answers if "legal" in answer]:
            for answer in answers:
                answer.setdefault(
                    "legal", np.ones((len(answer["reward"]), masks[0].shape[1]), bool)
                )
        texts = [answer.pop("infos").tobytes() for answer in answers if "infos" in answer]
        whole = _joined(answers)
        return StepResult(
            under("observation", whole),
            whole.get("legal"),
            whole["reward"],
            whole["terminated"],
            whole["truncated"],
            under("extras", whole),
            [info for text in texts for info in json.loads(text)],
        )

    def _receive(self, number: int) -> Arrays:
        try:
            message = self._pipes[number].recv_bytes()
        except (EOFError, OSError):
            self._processes[number].join(_SECONDS_TO_CLOSE)
            raise RunError(
                f"the subprocess of environment {self._spans[number].start} died with exit code "
                f"{self._processes[number].exitcode}"
            ) from None
        kind, body = message[:1], message[1:]
        if kind != _ARRAYS:
            raise (InputError if kind == _BAD_INPUT else RunError)(body.decode())
        return _unpacked(body)

    def close(self) -> None:
        """Let the subprocesses close their environments, and kill any that takes too long."""
        for pipe in self._pipes:
            pipe.close()
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        for process in self._processes:
            process.join(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.join()


def _packed(arrays: Arrays) -> bytes:
    """Safetensors would take as long as a step of a small task."""
    return marshal.dumps({name: (x.dtype.str, x.shape, x.tobytes()) for name, x in arrays.items()})


def _unpacked(message: bytes) -> Arrays:
    entries = marshal.loads(message).items()
    return {name: np.ndarray(shape, kind, bytearray(data)) for name, (kind, shape, data) in entries}


def _joined(answers: list[Arrays]) -> Arrays:
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _serve(
    pipe: Pipe,
    make: Callable[[], EnvInstance],
    names: list[str],
    span: slice,
    needs: Requirements,
) -> None:
    """A subprocess's life. It ends when the pipe closes, as it does if the parent is killed."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent needs us for its last iteration
        signal.signal(number, lambda *_: None)
    np.random.seed()  # or all would draw the same numbers from NumPy's global generator
    with contextlib.ExitStack() as stack:
        try:
            envs = [stack.enter_context(contextlib.closing(make())) for _ in names[span]]
            require_alike(envs)
            part_ways(span.start)
            stepper = make_stepper(envs, needs, names[span])
            answer = {"spec": np.frombuffer(json.dumps(stepper.spec.to_json()).encode(), np.uint8)}
            answer["carries"] = np.array(stepper.carries)
            while request := _exchange(pipe, _ARRAYS + _packed(answer)):
                answer = _answer(stepper, _unpacked(request))
        except (InputError, RunError) as error:
            kind = _BAD_INPUT if isinstance(error, InputError) else _FAILED
            _exchange(pipe, kind + str(error).encode(errors="replace"))
        except Exception:
            said = f"an environment raised in its subprocess:\n{traceback.format_exc().rstrip()}"
            _exchange(pipe, _FAILED + said.encode(errors="replace"))


def _exchange(pipe: Pipe, message: bytes) -> bytes:
    """Send, and wait for the next request. Empty once the parent has gone."""
    try:
        pipe.send_bytes(message)
        return pipe.recv_bytes()
    except (EOFError, OSError):
        return b""


def _plain(value: Any) -> Any:
    """NumPy's numbers and small arrays as Python's. Anything else that JSON lacks is None."""
    is_small = isinstance(value, np.generic | np.ndarray) and value.size <= MOST_INFO_VALUES
    return value.tolist() if is_small and value.dtype.kind in "fiubU" else None


def _answer(stepper: Stepper | TeamStepper, request: Arrays) -> Arrays:
    which = request["which"].tolist()
    if "seeds" in request:
        outcome = stepper.reset(which, request["seeds"].tolist())
    elif actions := under("action", request):
        outcome = stepper.step(which, actions)
    else:
        if carried := under("carried", request):
            stepper.carry(which, carried)
        return stepper.carried(which)
    arrays = {name: a for name, a in outcome._asdict().items() if isinstance(a, np.ndarray)}
    if "infos" in request:
        text = json.dumps(outcome.infos, default=_plain, skipkeys=True)
        arrays["infos"] = np.frombuffer(text.encode(), np.uint8)
    return (
        arrays | prefixed("observation", outcome.observation) | prefixed("extras", outcome.extras)
    )

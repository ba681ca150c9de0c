"""Keeping workers alive."""

import re
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, RunError, notice
from tfddpg.core.records import State
from tfddpg.run.remote.cluster import ONE_THREAD
from tfddpg.run.remote.messages import WorkerResult, WorkerSpec
from tfddpg.run.remote.worker import Worker

#: Workers that may be lost on one rollout before the run gives up.
ATTEMPTS = 3
#: However short `step_timeout` is, a new worker gets this long to load TensorFlow and compile.
_SECONDS_TO_START, _SECONDS_TO_CLOSE = 180.0, 5.0


class WorkerPool:
    """One that dies or hangs is replaced, and its successor does the same rollout again.

    Attributes:
        shares: The environments of each.
    """

    def __init__(
        self, ray: Any, worker_spec: WorkerSpec, rollout_length: int, runs_in_graph: bool
    ) -> None:
        size, count = worker_spec.settings["num_envs"], worker_spec.settings["workers"]
        if (cpus := ray.cluster_resources().get("CPU", 0)) < count:
            raise InputError(
                f"{count} workers need as many CPUs, but the Ray cluster has {cpus:g}. Add nodes, "
                "or lower --workers."
            )
        self.shares = [range(x[0], x[-1] + 1) for x in np.array_split(np.arange(size), count)]
        self._ray, self._worker_spec, self._pace = ray, worker_spec, (rollout_length, runs_in_graph)
        self._timeout: float | None = worker_spec.settings["step_timeout"]
        self._kind = ray.remote(
            num_cpus=1,
            scheduling_strategy="SPREAD",
            concurrency_groups={"pulse": 1},
            runtime_env={"env_vars": ONE_THREAD | {"CUDA_VISIBLE_DEVICES": ""}},
        )(Worker)
        self._actors: dict[int, Any] = {}
        self._settled: set[int] = set()  # those that have compiled all that they need

    def ask(self, weights: State, collect: bool, states: list[State] | None) -> list[WorkerResult]:
        """Every worker's `answer`. `states` are their episodes before it, for any that is new."""
        ray, shared, replies = self._ray, self._ray.put(weights), dict[int, WorkerResult]()
        losses, calls = [0] * len(self.shares), dict[int, int]()

        def send(number: int) -> Any:
            if new := number not in self._actors:
                share = self.shares[number]
                self._actors[number] = self._kind.remote(self._worker_spec, share, *self._pace)
            state = states[number] if new and states else None
            return self._actors[number].answer.remote(shared, collect, state)

        def replace(number: int, what: str) -> None:
            ray.kill(self._actors.pop(number))
            self._settled.discard(number)
            calls.pop(number, None)
            losses[number] += 1
            if losses[number] == ATTEMPTS:
                raise RunError(f"worker {number} {what}, and so did those that replaced it")
            notice(f"worker {number} {what}. Another takes over its episodes.")
            waiting[send(number)] = number

        waiting = {send(number): number for number in range(len(self.shares))}
        while waiting:
            ready, _ = ray.wait(list(waiting), timeout=self._timeout)
            for result in ready:
                number = waiting.pop(result)
                if (reply := self._read(number, result)) is None:
                    replace(number, "died")
                    continue
                replies[number] = reply
                if collect:
                    self._settled.add(number)
            for result, number in [] if ready else list(waiting.items()):
                if self._hangs(number, calls):
                    del waiting[result]
                    replace(number, f"gave no answer within step_timeout={self._timeout:g} s")
        return [replies[number] for number in sorted(replies)]

    def _read(self, number: int, result: Any) -> WorkerResult | None:
        """None if the worker, or the node that held its answer, is lost."""
        try:
            reply: WorkerResult = self._ray.get(result)
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError | RunError):
                raise type(error.cause)(f"in worker {number}, {error.cause}") from None
            plain = re.sub(r"\x1b\[\d+m", "", str(error))  # Ray colours its tracebacks
            raise RunError(f"worker {number} raised:\n{plain.rstrip()}") from None
        except self._ray.exceptions.RayError:
            return None
        return reply

    def _hangs(self, number: int, calls: dict[int, int]) -> bool:
        """Whether it is frozen, or still inside the call that `calls` has from the last look."""
        assert self._timeout
        patience = (
            self._timeout if number in self._settled else max(self._timeout, _SECONDS_TO_START)
        )
        asked = self._actors[number].pulse.options(concurrency_group="pulse").remote()
        try:
            before, calls[number] = calls.get(number), self._ray.get(asked, timeout=patience)
        except self._ray.exceptions.RayError as error:  # a death shows in its answer too
            return isinstance(error, self._ray.exceptions.GetTimeoutError)
        return calls[number] == before != 0

    def close(self) -> None:
        """Let the workers close their environments, and end them."""
        actors, self._actors = list(self._actors.values()), {}
        if closing := [actor.close.remote() for actor in actors]:
            self._ray.wait(closing, num_returns=len(closing), timeout=_SECONDS_TO_CLOSE)
        for actor in actors:
            self._ray.kill(actor)

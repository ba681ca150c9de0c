"""The workers' rollouts as one. Its state is that of a local collector, so either resumes it."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tfddpg.core.interfaces import Agent, Policy
from tfddpg.core.records import State, Trajectory, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.journal import arrays_of
from tfddpg.run.collect.episodes import Episodes
from tfddpg.run.remote.messages import ENDED, WorkerResult
from tfddpg.run.remote.pool import WorkerPool


def _joined(parts: Sequence[Any], axis: int) -> Any:
    """Arrays, or dicts of them, side by side."""
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts], axis) for name in parts[0]}
    return np.concatenate(parts, axis)


def _part(state: State, envs: range) -> State:
    arrays = {name: x[envs.start : envs.stop] for name, x in state.arrays.items()}
    if "env/length" in arrays:
        arrays |= prefixed("env", arrays_of(under("env", state.arrays), envs))
    return State(arrays, state.meta)


class RemoteCollector:
    """Call `begin` or `restore` first.

    Attributes:
        restarted: As for `Collector`.
    """

    def __init__(self, workers: WorkerPool, policy: Policy, episodes: Episodes) -> None:
        from tfddpg.runtime.compiled import Nested  # settings are checked without TensorFlow

        self._workers, self._policy, self._episodes = workers, policy, episodes
        self._states: list[State] = []
        self._carried: Arrays = {}
        self.restarted = np.zeros(workers.shares[-1].stop, bool)
        self._tally = Nested(partial(episodes.tally, each=True), "tally")
        self._tallied_at = time.monotonic()
        episodes.move_to_device()

    @property
    def steps(self) -> int:
        """Environment steps done."""
        return int(self._states[0].meta["tick"]) * len(self.restarted) if self._states else 0

    def _ask(self, collect: bool) -> list[WorkerResult]:
        replies = self._workers.ask(self._policy.state(), collect, self._states or None)
        self._states = [reply.state for reply in replies]
        self._carried = _joined([reply.carried for reply in replies], 0)
        self.restarted = _joined([reply.restarted for reply in replies], 0)
        for reply in replies:
            if reply.policy:
                self._policy.restore(reply.policy)
        return replies

    def begin(self) -> None:
        """Start the workers and their first episodes."""
        self._ask(collect=False)

    def run_iteration(self, agent: Agent, until: int = 0) -> None:
        """One iteration: a rollout by every worker with the present weights, and learning."""
        replies = self._ask(collect=True)
        fields = zip(*[reply.trajectory or () for reply in replies], strict=True)
        trajectory = Trajectory(*[_joined(parts, 1) for parts in fields])
        self._episodes.forget(self.restarted)
        extras = _joined([reply.extras for reply in replies], 1)
        tallied = self._tally(trajectory.reward, extras.pop(ENDED), extras)
        before, self._tallied_at = self._tallied_at, time.monotonic()
        pace = (self._tallied_at - before) / agent.rollout_length
        self._episodes.read_tally(tallied, self.steps, pace)
        agent.learn(trajectory)

    def carried(self) -> Arrays:
        """As for `Collector`."""
        return self._carried

    def state(self) -> State:
        """The episodes in progress, as of the workers' last answers."""
        return State(_joined([state.arrays for state in self._states], 0), self._states[0].meta)

    def restore(self, state: State) -> None:
        """Start the workers, each with its share of the episodes in `state`."""
        self._states = [_part(state, envs) for envs in self._workers.shares]
        self._ask(collect=False)

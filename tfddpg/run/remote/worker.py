"""A share of a run's environments, with a copy of its policy."""

import os
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import config_class, make_policy, resolve
from tfddpg.core.paths import from_here
from tfddpg.core.records import State, Step, Trajectory
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.adapters.reseeding import part_ways
from tfddpg.envs.adapters.stepper import require_alike, unlike
from tfddpg.envs.adapters.watchdog import pulse
from tfddpg.envs.source import tensor_form
from tfddpg.envs.task import Task
from tfddpg.run.collect.local import local_collector
from tfddpg.run.own_code import take_models
from tfddpg.run.remote.messages import ENDED, WorkerResult, WorkerSpec


class _RolloutRecorder:
    """Stands in for the agent and for the episode log, and keeps what they would be given."""

    infos = None

    def __init__(self, policy: Any, rollout_length: int, runs_in_graph: bool) -> None:
        self.policy, self.rollout_length, self.runs_in_graph = policy, rollout_length, runs_in_graph
        self.trajectory: Trajectory | None = None
        self.extras: list[Arrays] = []

    def learn(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory

    read_report = learn

    def learn_in_graph(self, trajectory: Trajectory) -> Trajectory:
        return trajectory

    def watch(self, step: Step, steps: int) -> None:
        extras = {**step.extras, ENDED: step.terminated | step.truncated}
        self.extras.append({key: values[None] for key, values in extras.items()})

    def move_to_device(self) -> None:
        pass

    def tally(self, reward: Arrays, ended: Any, extras: Arrays, each: bool) -> Arrays:
        return {**extras, ENDED: ended}

    def read_tally(self, tallied: Arrays, steps: int, pace: float) -> None:
        self.extras.append(tallied)


class Worker:
    """Runs in a Ray actor. It is built at its first `answer`, so that errors reach the learner."""

    def __init__(
        self, worker_spec: WorkerSpec, envs: range, rollout_length: int, runs_in_graph: bool
    ) -> None:
        self._worker_spec, self._envs, self._pace = (
            worker_spec,
            envs,
            (rollout_length, runs_in_graph),
        )
        self._stack = ExitStack()
        self._recorder: Any = None

    def _build(self) -> None:
        worker_spec = self._worker_spec
        with suppress(OSError):  # a node need not have that folder
            os.chdir(worker_spec.directory)
        self._stack.enter_context(from_here())
        algorithm, *_ = [resolve(each) for each in worker_spec.algorithms]
        config = config_class(algorithm).layered(worker_spec.settings)
        share.envs, share.total = self._envs, config.num_envs
        config.models.update(take_models({}, worker_spec.models)[1])
        task = Task(worker_spec.env, self._stack)
        envs = [task.first(config)]
        if spec_of(envs[0]) != worker_spec.spec:
            raise unlike(worker_spec.spec, spec_of(envs[0]))
        envs += [] if tensor_form(envs[0]) else [task.make(config) for _ in self._envs[1:]]
        require_alike(envs)
        part_ways(self._envs.start)
        self._recorder = _RolloutRecorder(
            make_policy(algorithm, worker_spec.spec, config), *self._pace
        )
        recorder = self._recorder
        self._collector = local_collector(envs, None, self._envs, config, recorder, recorder)[1]

    def answer(self, weights: State, collect: bool, state: State | None) -> WorkerResult:
        """Take the weights, and perhaps `collect` a rollout.

        A new worker first returns to `state`, or with none begins its first episodes.
        """
        restarted, new = np.zeros(len(self._envs), bool), self._recorder is None
        if new:
            self._build()
        recorder, collector = self._recorder, self._collector
        recorder.policy.restore(weights)
        masked, recorder.extras = recorder.policy.masked, []
        if new and state is None:
            collector.begin()
        elif new and state is not None:
            collector.restore(state)
            restarted = collector.restarted
        if collect:
            collector.run_iteration(recorder)
        keys = recorder.extras[0] if collect else ()
        extras = {key: np.concatenate([own[key] for own in recorder.extras]) for key in keys}
        changed = None if recorder.policy.masked == masked else recorder.policy.state()
        rollout = recorder.trajectory, extras
        return WorkerResult(collector.state(), restarted, changed, *rollout, collector.carried())

    def pulse(self) -> int:
        """The number of the call into an environment that is under way, or 0."""
        return pulse.current

    def close(self) -> None:
        """Close the environments."""
        self._stack.close()

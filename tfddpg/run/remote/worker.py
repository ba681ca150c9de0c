"""A share of a run's environments, with a copy of its policy."""

import os
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import config_class, make_policy
from tfddpg.core.records import State, Step, Trajectory
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.envs.source import spec_of, tensor_form
from tfddpg.envs.stepper import require_alike, unlike
from tfddpg.envs.watchdog import pulse
from tfddpg.run.collectors import local_collector
from tfddpg.run.environments import Maker
from tfddpg.run.remote.orders import Orders, Reply


class _Courier:
    """Stands in for the agent and for the episode log, and keeps what they would be given."""

    def __init__(self, policy: Any, rollout_length: int, joins_graph: bool) -> None:
        self.policy, self.rollout_length, self.joins_graph = policy, rollout_length, joins_graph
        self.trajectory: Trajectory | None = None
        self.extras: list[Arrays] = []

    def learn(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory

    take = learn

    def learn_in_graph(self, trajectory: Trajectory) -> Trajectory:
        return trajectory

    def watch(self, step: Step, steps: int) -> None:
        self.extras.append({key: values[None] for key, values in step.extras.items()})

    def watch_many(self, reward: Arrays, ended: np.ndarray, extras: Arrays, *, steps: int) -> None:
        self.extras.append(extras)


class Worker:
    """Runs in a Ray actor. It is built at its first `answer`, so that errors reach the learner."""

    def __init__(self, orders: Orders, envs: range, rollout_length: int, joins_graph: bool) -> None:
        self._orders, self._envs, self._pace = orders, envs, (rollout_length, joins_graph)
        self._stack = ExitStack()
        self._courier: Any = None

    def _build(self) -> None:
        orders = self._orders
        with suppress(OSError):  # a node need not have that folder
            os.chdir(orders.directory)
        config = config_class(orders.algorithm).layered(orders.settings)
        share.envs, share.total = self._envs, config.num_envs
        config.models.update(orders.models)
        maker = Maker(orders.env, self._stack)
        envs = [maker.first(config)]
        if spec_of(envs[0]) != orders.spec:
            raise unlike(orders.spec, spec_of(envs[0]))
        envs += [] if tensor_form(envs[0]) else [maker.another(config) for _ in self._envs[1:]]
        require_alike(envs)
        self._courier = _Courier(make_policy(orders.algorithm, orders.spec, config), *self._pace)
        courier = self._courier
        self._collector = local_collector(envs, self._envs, config, courier, courier)[1]

    def answer(self, weights: State, collect: bool, state: State | None) -> Reply:
        """Take the weights, and perhaps `collect` a rollout.

        A new worker first returns to `state`, or with none begins its first episodes.
        """
        restarted, new = np.zeros(len(self._envs), bool), self._courier is None
        if new:
            self._build()
        courier, collector = self._courier, self._collector
        courier.policy.restore(weights)
        masked, courier.extras = courier.policy.masked, []
        if new and state is None:
            collector.begin()
        elif new and state is not None:
            collector.restore(state)
            restarted = collector.restarted
        if collect:
            collector.feed(courier)
        keys = courier.extras[0] if collect else ()
        extras = {key: np.concatenate([own[key] for own in courier.extras]) for key in keys}
        changed = None if courier.policy.masked == masked else courier.policy.state()
        return Reply(collector.state(), restarted, changed, courier.trajectory, extras)

    def pulse(self) -> int:
        """The number of the call into an environment that is under way, or 0."""
        return pulse.current

    def close(self) -> None:
        """Close the environments."""
        self._stack.close()

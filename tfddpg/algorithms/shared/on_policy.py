"""What the agents that learn from rollouts share: a whole iteration's learning is one call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.algorithms.shared.meter import Meter
from tfddpg.algorithms.shared.on_policy_config import OnPolicyConfig
from tfddpg.algorithms.shared.pace import Pace
from tfddpg.algorithms.team.policy import TeamPolicy
from tfddpg.core.records import Chunks, Trajectory
from tfddpg.core.settings import Schedule
from tfddpg.core.spaces import Arrays
from tfddpg.data.rollout import Minibatches, as_rows
from tfddpg.nn.weights import Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import Nested
from tfddpg.ops.devices import stays_outside_loops
from tfddpg.ops.keys import key
from tfddpg.ops.schedules import factor_at


class OnPolicyAgent(ABC):
    """The observation normaliser moves only after the last epoch, so updates see what acting saw.

    With convolutions on a CPU, that call is a plain graph.
    """

    policy: HeadPolicy | TeamPolicy
    _config: OnPolicyConfig

    def __init__(self, tags: Sequence[str], convolves: bool) -> None:
        self.rollout_length, plain = self._config.n_steps, stays_outside_loops(convolves)
        self.joins_graph = not self.policy.layout.images and not plain
        self.pace, self._meter = Pace(), Meter(tags)
        self._learn = Nested(self.learn_in_graph, "learn", jit=not plain)
        self._value = Nested(self._value_graph, "value")

    @abstractmethod
    def learn_in_graph(self, trajectory: Trajectory) -> list[tf.Tensor]:
        """The advantages and all epochs."""

    @abstractmethod
    def take(self, report: Sequence[np.ndarray]) -> None:
        """Read what that returned."""

    @abstractmethod
    def _value_graph(self, inputs: Tensors) -> tf.Tensor: ...

    @abstractmethod
    def _blank_update(self) -> Any:
        """One update, on zeros."""

    def _factors(self, *others: Schedule) -> list[tf.Tensor]:
        """That on the learning rate, and those of the other schedules, for this rollout."""
        config = self._config
        done = self.pace.rollouts * config.rollout_size
        rate, *rest = (factor_at(s, done, config.last_step) for s in (config.lr_schedule, *others))
        return [rate * self.pace.factor, *rest]

    def _minibatches(self, valid: tf.Tensor, size: int) -> Minibatches:
        """Those of all epochs, of the sequences that have a step in the [T, N] mask."""
        order_key = key(self._config.seed, "minibatches", self.pace.rollouts)
        return Minibatches(tf.reduce_any(valid, axis=0), size, self._config.n_epochs, order_key)

    def _end_rollout(self, trajectory: Trajectory) -> None:
        self.pace.rollouts.assign_add(1)
        self.policy.track(*tf.nest.map_structure(as_rows, (trajectory.inputs, trajectory.valid)))

    def learn(self, trajectory: Trajectory) -> None:
        """Learn from one rollout."""
        self.take(self._learn(trajectory))

    def metrics(self) -> dict[str, float]:
        """Means since the last call."""
        return self._meter.read()

    def value(self, inputs: Arrays) -> np.ndarray:
        """[B] or [B, players] values as an episode begins, in scaled rewards if those are on."""
        values: np.ndarray = self._value(inputs)
        return values

    def chunks(self) -> Chunks:
        """None: nothing outlives its rollout."""
        return {}

    def graph(self) -> Any:
        """One update."""
        traced = tf.function(self._blank_update, autograph=False).get_concrete_function()
        return traced.graph.as_graph_def()

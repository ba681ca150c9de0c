"""Acting, an environment written in TensorFlow and learning, as one compiled program."""

from functools import partial
from typing import Any

import numpy as np

from tfddpg.core.interfaces import Agent, act
from tfddpg.core.records import State
from tfddpg.envs.games.tensor_games import TensorGames, TensorRules
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.ops.graph_arrays import select
from tfddpg.run.collect.clock import read_clocks
from tfddpg.run.collect.collector import Collector, one_step
from tfddpg.run.collect.episodes import Episodes
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested
from tfddpg.runtime.loops import unroll
from tfddpg.runtime.resident import Resident


class GraphCollector(Collector):
    """An iteration is one call, and what it goes on from stays on the device.

    Starting, saving and restoring are as on the host.
    """

    def __init__(
        self, env: TensorBatch, agent: Agent, episodes: Episodes, end_by_clock: bool = False
    ) -> None:
        super().__init__(env, agent.policy, episodes.watch, end_by_clock=end_by_clock)
        self._batch, self._agent, self._episodes = env, agent, episodes
        self._iterate = {
            x: Nested(partial(self._iterate_graph, x), "iterate") for x in (False, True)
        }
        self._going_on: Resident | None = None
        episodes.move_to_device()

    def _send(self) -> None:
        going_on = self._inputs, self._memory, self._first, self._clocks
        self._going_on = self._going_on or Resident(going_on)
        self._going_on.write(going_on)

    def begin(self) -> None:
        super().begin()
        self._send()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._send()

    def state(self) -> State:
        assert self._going_on
        self._inputs, self._memory, self._first, self._clocks = self._going_on.arrays()
        return super().state()

    def _step_graph(self, carry: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        policy, rules = self._policy, self._batch.rules
        state, inputs, memory, first, clocks, tick, faults = carry
        games = TensorGames(TensorRules(rules.env, rules.repeat), state.state)
        policy_output = act(policy, lambda: games, inputs, memory, tick, "train")
        state, step = rules.advance(state, policy_output.actions)
        row = one_step(policy, inputs, first, policy_output, step, tf.ones_like(first))
        after, fresh, blank = tf.nest.map_structure(
            tf.convert_to_tensor,
            (
                row.next_observation,
                policy.observe(step.observations, None),
                policy.initial_memory(self._batch.size),
            ),
        )
        ended = step.terminated | step.truncated
        going_on = select(ended, (fresh, blank), (after, policy_output.memory))
        faults |= rules.faults(step.observations, step)
        row = row._replace(next_observation=after)
        if clocks:
            clocks, row = read_clocks(clocks, row)
        return (state, *going_on, ended, clocks, tick + 1, faults), (row, step.extras)

    def _iterate_graph(self, each_episode: bool, tick: tf.Tensor) -> tuple[Any, ...]:
        assert self._going_on
        faults = tf.zeros([len(self._batch.rules.complaints)], tf.bool)
        carry = self._batch.read(), *self._going_on.read(), tick, faults
        with tf.name_scope("rollout"):
            carry, (trajectory, extras) = unroll(
                self._step_graph, carry, self._agent.rollout_length
            )
        state, *going_on, _, faults = carry
        self._batch.write(state)
        self._going_on.write(going_on)
        trajectory = trajectory._replace(valid=tf.ones_like(trajectory.first))  # XLA folds this
        ended = trajectory.terminated | trajectory.truncated
        tallied = self._episodes.tally(trajectory.reward, ended, extras, each_episode)
        return faults, tallied, self._agent.learn_in_graph(trajectory)

    def run_iteration(self, agent: Agent) -> None:
        """One iteration."""
        iterate = self._iterate[self._episodes.infos is not None]
        with self._batch.compiling():
            faults, tallied, report = iterate(np.array(self._tick, np.int64))
        self._tick += agent.rollout_length
        self._batch.check(faults)
        self._episodes.read_tally(tallied, self.steps)
        agent.read_report(report)

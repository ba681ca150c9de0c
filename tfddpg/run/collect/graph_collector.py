"""Acting, an environment written in TensorFlow and learning, as one compiled program."""

import time
from functools import partial
from typing import Any

import numpy as np

from tfddpg.agents.agent import BaseAgent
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

#: The most that one call takes, which is how long a stop may have to wait, and runs.
_SECONDS, _ITERATIONS = 0.25, 64


def _row(stacked: Any, number: int) -> Any:
    """One iteration's part of arrays that are nested in dicts and tuples."""
    if isinstance(stacked, np.ndarray):
        return stacked[number]
    if isinstance(stacked, dict):
        return {name: _row(x, number) for name, x in stacked.items()}
    return getattr(stacked, "_make", tuple)(_row(x, number) for x in stacked)


class GraphCollector(Collector):
    """One call runs several iterations, and what they go on from stays on the device.

    Starting, saving and restoring are as on the host.
    """

    def __init__(
        self, env: TensorBatch, agent: Agent, episodes: Episodes, end_by_clock: bool = False
    ) -> None:
        super().__init__(env, agent.policy, episodes.watch, end_by_clock=end_by_clock)
        self._batch, self._agent, self._episodes = env, agent, episodes
        #: By whether every episode is wanted. A league must see each rollout before the next.
        self._most = {False: _ITERATIONS if isinstance(agent, BaseAgent) else 1, True: 1}
        self._iterate = {x: Nested(partial(self._call_graph, x), "iterate") for x in self._most}
        self._seconds = _SECONDS  # of an iteration in the last call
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
        report = self._agent.learn_in_graph(trajectory)
        return tick + self._agent.rollout_length, (faults, tallied, report)

    def _call_graph(self, each_episode: bool, tick_and_count: tf.Tensor) -> Any:
        """The program is the same for any count, and so are its results, bit for bit."""
        tick, count = tf.unstack(tick_and_count)
        iterate, most = partial(self._iterate_graph, each_episode), self._most[each_episode]
        return unroll(iterate, tick, most, tf.cast(count, tf.int32))[1]

    def run_iteration(self, agent: Agent, until: int = 0) -> None:
        """One iteration, and more unless the run has then done `until` steps."""
        each_episode, began = self._episodes.infos is not None, time.monotonic()
        wanted = -((self.steps - until) // (agent.rollout_length * self._batch.size))
        count = max(1, min(wanted, self._most[each_episode], int(_SECONDS / self._seconds)))
        with self._batch.compiling():
            results = self._iterate[each_episode](np.array([self._tick, count], np.int64))
        self._seconds = max(time.monotonic() - began, 1e-6) / count
        for number in range(count):
            faults, tallied, report = _row(results, number)
            self._tick += agent.rollout_length
            self._batch.check(faults)
            self._episodes.read_tally(tallied, self.steps, self._seconds / agent.rollout_length)
            agent.read_report(report)

"""Acting, an environment written in TensorFlow and learning, as one compiled program."""

import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfddpg.agents.agent import BaseAgent
from tfddpg.core.interfaces import Agent, act
from tfddpg.core.records import State
from tfddpg.core.seeding import Shard, in_shard
from tfddpg.envs.games.tensor_games import TensorGames, TensorRules
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.ops.graph_arrays import select
from tfddpg.run.collect.clock import read_clocks
from tfddpg.run.collect.collector import Collector, one_step
from tfddpg.run.collect.episodes import Episodes
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested
from tfddpg.runtime.devices import on_accelerator
from tfddpg.runtime.fusion import fused, side_by_side
from tfddpg.runtime.loops import unroll
from tfddpg.runtime.resident import Resident

#: The most that one call takes, which is how long a stop may have to wait, and runs.
_SECONDS, _ITERATIONS = 0.25, 64
#: With fewer environments in a shard, each operation's fixed cost would outweigh its work.
_SMALLEST_SHARD, _MOST_SHARDS = 128, 16


def shard_count(envs: int) -> int:
    """Into how many equal parts a CPU cuts a batch. It is the same for any number of cores."""
    most = min(envs // _SMALLEST_SHARD, _MOST_SHARDS)
    return next((count for count in range(most, 1, -1) if envs % count == 0), 1)


class _Rollout(NamedTuple):
    """T steps of B environments."""

    going_on: Any  # [B, ...] the environments' state, the inputs, memory, `first` and the clocks
    steps: Any  # [T, B, ...] the trajectory and the extras
    faults: tf.Tensor


def _joined(shards: list[_Rollout]) -> _Rollout:
    going_on, steps, faults = zip(*shards, strict=True)
    return _Rollout(
        tf.nest.map_structure(lambda *x: tf.concat(x, axis=0), *going_on),
        tf.nest.map_structure(lambda *x: tf.concat(x, axis=1), *steps),
        tf.reduce_any(faults, axis=0),
    )


def _row(stacked: Any, number: int) -> Any:
    """One iteration's part of arrays that are nested in dicts and tuples."""
    if isinstance(stacked, np.ndarray):
        return stacked[number]
    if isinstance(stacked, dict):
        return {name: _row(x, number) for name, x in stacked.items()}
    return getattr(stacked, "_make", tuple)(_row(x, number) for x in stacked)


class GraphCollector(Collector):
    """One call runs several iterations, and what they go on from stays on the device.

    XLA gains little from a CPU's further cores within one program, so a large batch plays its
    rollout in shards, side by side. Starting, saving and restoring are as on the host.
    """

    def __init__(
        self, env: TensorBatch, agent: Agent, episodes: Episodes, end_by_clock: bool = False
    ) -> None:
        super().__init__(env, agent.policy, episodes.watch, end_by_clock=end_by_clock)
        self._batch, self._agent, self._episodes = env, agent, episodes
        # A league must see each rollout before the next, and seats its players by the batch.
        is_league = not isinstance(agent, BaseAgent)
        self._shards = 1 if is_league or on_accelerator() else shard_count(env.size)
        self._rules = env.rules.of_first(env.size // self._shards)
        self._most = {False: 1 if is_league else _ITERATIONS, True: 1}  # by `each_episode`
        self._iterate = {
            x: Nested(partial(self._call_graph, x), "iterate", jit=self._shards == 1)
            for x in self._most
        }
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
        policy, rules = self._policy, self._rules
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
                policy.initial_memory(first.shape[0]),
            ),
        )
        ended = step.terminated | step.truncated
        going_on = select(ended, (fresh, blank), (after, policy_output.memory))
        faults |= rules.faults(step.observations, step)
        row = row._replace(next_observation=after)
        if clocks:
            clocks, row = read_clocks(clocks, row)
        return (state, *going_on, ended, clocks, tick + 1, faults), (row, step.extras)

    def _rollout_graph(self, tick: tf.Tensor, start: tf.Tensor | None = None) -> _Rollout:
        """That of all environments, or of the shard that begins at `start`."""
        assert self._going_on
        size, going_on = self._batch.size, (self._batch.read(), *self._going_on.read())
        if start is not None:
            places = start + tf.range(size // self._shards)
            going_on = tf.nest.map_structure(lambda x: tf.gather(x, places), going_on)
        carry = *going_on, tick, tf.zeros([len(self._rules.complaints)], tf.bool)
        with tf.name_scope("rollout"), in_shard(None if start is None else Shard(start, size)):
            carry, steps = unroll(self._step_graph, carry, self._agent.rollout_length)
        return _Rollout(carry[:-2], steps, carry[-1])

    def _learn_graph(self, each_episode: bool, shards: list[_Rollout]) -> tuple[Any, ...]:
        assert self._going_on
        (state, *going_on), (trajectory, extras), faults = _joined(shards)
        self._batch.write(state)
        self._going_on.write(going_on)
        trajectory = trajectory._replace(valid=tf.ones_like(trajectory.first))  # XLA folds this
        ended = trajectory.terminated | trajectory.truncated
        tallied = self._episodes.tally(trajectory.reward, ended, extras, each_episode)
        return faults, tallied, self._agent.learn_in_graph(trajectory)

    def _iterate_graph(self, each_episode: bool, tick: tf.Tensor) -> tuple[Any, ...]:
        play, size = partial(self._rollout_graph, tick), self._batch.size
        starts = range(0, size, size // self._shards)
        shards = side_by_side(play, starts) if self._shards > 1 else [play()]
        results = fused(lambda: self._learn_graph(each_episode, shards))
        return tick + self._agent.rollout_length, results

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

"""The agent around MuZero's learner: its replay, reanalysis, and when to update."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.agents.agent import BaseAgent
from tfddpg.agents.learner import Batch
from tfddpg.agents.prioritised import ErrorPriorities
from tfddpg.algorithms.muzero.config import MuZeroConfig
from tfddpg.algorithms.muzero.learner import CLIPPED, MuZeroLearner
from tfddpg.algorithms.muzero.losses import Sample
from tfddpg.algorithms.muzero.networks import Model
from tfddpg.algorithms.muzero.policy import TURN, SearchPolicy
from tfddpg.core.errors import RunError, notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks, Trajectory, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.data.replay import make_replay
from tfddpg.data.sequences import SearchTable, Window
from tfddpg.nn.inputs import VECTOR, Column
from tfddpg.nn.weights import Tensors, counter
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.keys import key
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested
from tfddpg.runtime.loops import repeat

_SIDES = "inputs", "next_inputs"


class MuZeroAgent(BaseAgent):
    """Stores what it is given, reanalyses, then updates.

    With vector inputs, a whole round is one compiled call. With images or convolutions, or with
    `grow`, observations are kept on the host and each update is a call of its own.
    """

    policy: SearchPolicy

    def __init__(
        self,
        policy: SearchPolicy,
        config: MuZeroConfig,
        *,
        target: Model | None = None,
        grow: bool = False,
        learner: type[MuZeroLearner] = MuZeroLearner,
    ) -> None:
        super().__init__(config, policy, learner(config, policy, target), ["update"])
        self.runs_in_graph &= not grow
        columns = {"reward": Column((), "float32")}
        for side in _SIDES:
            columns |= prefixed(side, policy.preprocessor.columns)
        capacity = config.buffer_size if grow else config.rows_needed
        self.replay = make_replay(
            columns, capacity, envs=config.num_envs, n_steps=1, in_graph=self.runs_in_graph
        )
        self.table = SearchTable(capacity, policy.model.actions, config.num_envs)
        self._priorities = ErrorPriorities(capacity, config) if config.prioritized_replay else None
        self._updates, self._rate = counter(), tf.Variable(1.0, trainable=False)
        self.counters["updates"], self._warned = self._updates, False
        self.scale_learning_rates(self._rate)
        self._round = Nested(self._learn_graph, "learn")
        self._store = Nested(self._store_graph, "store")
        self._draw = Nested(self._draw_graph, "draw")
        self._update = Nested(self._update_graph, "update", jit=not self.outside_xla)
        self._pick = Nested(self._pick_graph, "pick")
        self._reanalyse = Nested(self._reanalyse_graph, "reanalyse")

    # In the graph

    def _store_graph(self, rows: Tensors) -> tf.Tensor:
        numbers = self.table.add(rows)
        self.policy.track(under("inputs", rows), tf.ones_like(numbers, tf.bool))
        if self._priorities:
            self._priorities.add(numbers)
        return numbers[-1]

    def _draw_graph(self) -> tuple[tf.Tensor, tf.Tensor, Window]:
        config, count = self.config, self.table.added.read_value()
        draw_key = key(config.seed, "replay", self._updates)
        numbers, weight = self.table.sample(config.batch_size, draw_key), tf.ones(config.batch_size)
        if self._priorities:
            numbers, weight = self._priorities.draw(draw_key, count)
        shape = config.unroll_steps, config.n_steps
        return numbers, weight, self.table.window(numbers, *shape, self.policy.discount)

    def _sample(
        self, numbers: Array, weight: Array, window: Window, read: Callable[[Array], Arrays]
    ) -> Sample:
        xp, config, following = ops_for(numbers), self.config, {}
        if config.consistency_coef or self.auxiliaries.have_losses:
            rows = numbers + config.num_envs * np.arange(config.unroll_steps)[:, None]
            following = under(
                "next_inputs", read(xp.reshape(xp.where(window.real[:-1], rows, numbers), (-1,)))
            )
        bootstraps = under("next_inputs", read(xp.reshape(window.last, (-1,))))
        return Sample(window, weight, under("inputs", read(numbers)), bootstraps, following)

    def _first_steps(self, sample: Sample) -> Batch:
        """What an auxiliary's loss is given: the first step of each sequence."""
        window, size = sample.window, self.config.batch_size
        return Batch(
            sample.observation,
            self.policy.action_vector({"action": window.action[0]}),
            window.reward[0],
            tf.where(window.over[1], 0.0, float(self.policy.discount)),
            {name: x[:size] for name, x in sample.following.items()},
            sample.weight,
        )

    def _update_graph(self, numbers: tf.Tensor, raw: Sample) -> tf.Tensor:
        config, step = self.config, self.table.added - self.config.round_size
        self._rate.assign(factor_at(config.lr_schedule, step, config.last_step))
        seen = map(self.policy.normalise, (raw.observation, raw.bootstraps, raw.following))
        sample = Sample(raw.window, raw.weight, *seen)
        count = self._updates.read_value()
        update = self._update_learner(lambda: self._first_steps(sample), sample, count)
        if self._priorities:
            self._priorities.note_errors(numbers, update.td_error)
        self._updates.assign_add(1)
        return self._metrics.pack(update.metrics)

    def _pick_graph(self) -> tf.Tensor:
        pick_key = key(self.config.seed, "reanalyse", self.table.added)
        return self.table.sample(self.config.reanalysed_per_round, pick_key)

    def _reanalyse_graph(self, numbers: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        found = self.policy.search(inputs)
        self.table.revise(numbers, found.value, found.policy)
        return tf.reduce_mean(found.value)

    def _learn_graph(self, trajectory: Trajectory) -> list[tf.Tensor]:
        """Store a trajectory of tensors and, once warm-up is over, do a round."""
        config, replay, (rows, repeats) = self.config, self.replay, self._rows_of(trajectory)
        replay.add(replay.pack(rows))
        self._store_graph(rows)

        def reanalyse() -> tf.Tensor:
            numbers = self._pick_graph()
            return self._reanalyse_graph(numbers, under("inputs", replay.gather(numbers)))

        if config.reanalyse:
            tf.cond(self.table.added >= config.learning_starts, reanalyse, lambda: tf.constant(0.0))

        def update() -> tf.Tensor:
            numbers, weight, window = self._draw_graph()
            return self._update_graph(numbers, self._sample(numbers, weight, window, replay.gather))

        updates = tf.where(self.table.added >= config.learning_starts, config.updates_per_round, 0)
        sums = repeat(updates, update, self._metrics.pack({}))
        return [tf.concat([[repeats, tf.cast(updates, tf.float32)], sums], axis=0)]

    # On either side

    def _rows_of(self, trajectory: Trajectory) -> tuple[Arrays, Array]:
        """A trajectory's steps as [T * B, ...] columns, and how often a player moved twice running.

        In a game, a move's reward is half of what it earned its player beyond the opponent.
        """
        xp, reward = ops_for(trajectory.valid), trajectory.reward[self.policy.spec.solo.name]
        reward, repeats = reward[..., 0] - reward[..., -1] * self.policy.spec.turns, 0.0
        if TURN in trajectory.observation:
            turn = trajectory.observation[TURN]
            reward = reward * (0.5 - xp.cast(turn[..., 1], "float32"))
            again = turn & trajectory.next_observation[TURN] & ~trajectory.terminated[..., None]
            repeats = xp.sum(xp.reshape(xp.cast(again, "float32"), (-1,)), 0)
        steps = {"reward": reward, "terminated": trajectory.terminated, "first": trajectory.first}
        for side, seen in zip(
            _SIDES, (trajectory.observation, trajectory.next_observation), strict=True
        ):
            steps |= prefixed(side, {name: seen[name] for name in self.policy.preprocessor.columns})
        steps |= trajectory.record
        return {name: xp.reshape(x, (-1, *x.shape[2:])) for name, x in steps.items()}, repeats

    # On the host

    def _learn(self, trajectory: Trajectory) -> None:
        """Store a trajectory and, once warm-up is over, do a round."""
        if self.runs_in_graph:
            self.read_report(self._round(trajectory))
            return
        rows, repeats = self._rows_of(trajectory)
        _require_alternation(repeats)
        self.store(rows)
        self.reanalyse()
        if self.replay.count >= self.config.learning_starts:
            for _ in range(self.config.updates_per_round):
                self.update()

    def store(self, rows: Arrays) -> None:
        """Add rows to a host replay."""
        self.replay.add(rows)
        self._store({n: x for n, x in rows.items() if "/" not in n or n == f"inputs/{VECTOR}"})

    def reanalyse(self) -> None:
        """Search a round's share of a host replay again, once warm-up is over."""
        if self.config.reanalyse and self.replay.count >= self.config.learning_starts:
            numbers = self._pick()
            self._reanalyse(numbers, under("inputs", self.replay.read(numbers)))

    def update(self) -> None:
        """One update from a host replay."""
        numbers, weight, window = self._draw()
        metrics = self._update(numbers, self._sample(numbers, weight, window, self.replay.read))
        self.read_report([np.concatenate([[0, 1], metrics])])

    def read_report(self, report: Sequence[np.ndarray]) -> None:
        """Read what a round reported."""
        repeats, updates, *sums = report[0].tolist()
        _require_alternation(repeats)
        self._metrics.add(sums, updates)
        if updates and sums[self._metrics.tags.index(CLIPPED)] and not self._warned:
            self._warned = True
            notice(
                f"some returns lie beyond largest_return={self.config.largest_return:g}, and are "
                "learnt as if they were that. Raise it in a new run."
            )

    def parts(self) -> dict[str, Stateful]:
        """Those of any agent, the replay, the searches' results and the priorities."""
        parts = super().parts() | {"replay": self.replay} | {"searches": self.table}
        return parts | {"priorities": self._priorities} if self._priorities else parts

    def chunks(self) -> Chunks:
        """The replay's finished chunks."""
        return prefixed("replay", self.replay.chunks())

    def graph(self) -> Any:
        """One update."""

        def blank(numbers: tf.Tensor) -> Tensors:
            columns = self.policy.preprocessor.columns.items()
            inputs = {name: tf.zeros([*numbers.shape, *c.shape], c.dtype) for name, c in columns}
            return prefixed("inputs", inputs) | prefixed("next_inputs", inputs)

        def update() -> tf.Tensor:
            numbers, weight, window = self._draw_graph()
            return self._update_graph(numbers, self._sample(numbers, weight, window, blank))

        return tf.function(update, autograph=False).get_concrete_function().graph.as_graph_def()


def _require_alternation(repeats: float) -> None:
    if repeats:
        raise RunError(
            "a player moved twice running, but MuZero's model takes the players to alternate. Give "
            "the other player a turn in between, in which it can only pass"
        )


def make_policy(spec: EnvSpec, config: MuZeroConfig) -> SearchPolicy:
    """The model and its search."""
    return SearchPolicy(spec, config)


def make_agent(
    spec: EnvSpec, config: MuZeroConfig, learner: type[MuZeroLearner] = MuZeroLearner
) -> MuZeroAgent:
    """The same, with a learner and a replay."""
    return MuZeroAgent(SearchPolicy(spec, config), config, learner=learner)

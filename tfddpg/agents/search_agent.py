"""The agent around MuZero's or AlphaZero's learner: its replay, and when to update."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from tfddpg.agents.learner import Batch, Learner
from tfddpg.agents.mirrors import Mirrors
from tfddpg.agents.replay_agent import ReplayAgent
from tfddpg.agents.search_policy import SearchingPolicy
from tfddpg.agents.settings.search import SearchConfig
from tfddpg.core.errors import RunError, notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Trajectory, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.data.replay import make_replay
from tfddpg.data.sequences import SearchTable
from tfddpg.data.windows import IMPARTIAL
from tfddpg.nn.inputs import Column
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.keys import key
from tfddpg.ops.normalisers import RewardNormaliser
from tfddpg.ops.returns import running_returns
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested
from tfddpg.runtime.loops import repeat

#: The share of value targets that lie beyond the bins.
CLIPPED = "value/clipped"
_SIDES = "inputs", "next_inputs"
Reader = Callable[[Array], Arrays]


class SearchAgent(ReplayAgent):
    """Its replay has the observations, and its table the rest. A subclass says what a sample is.

    Args:
        columns: What the `SearchTable` holds beyond or in place of the usual.

    Attributes:
        complaints: What each of the flags from `_columns_of` means.
    """

    policy: SearchingPolicy
    complaints: ClassVar[Sequence[str]] = ()

    def __init__(
        self,
        policy: SearchingPolicy,
        config: SearchConfig,
        learner: Learner,
        columns: Mapping[str, tuple[int, ...]],
        grow: bool = False,
    ) -> None:
        super().__init__(config, policy, learner, grow)
        kept = {"reward": Column((), "float32")}
        for side in _SIDES:
            kept |= prefixed(side, policy.preprocessor.columns)
        self.replay = make_replay(
            kept, self.capacity, envs=config.num_envs, n_steps=1, in_graph=self.runs_in_graph
        )
        self.table = SearchTable(self.capacity, policy.actions, config.num_envs, columns)
        self._mirrors = None
        if config.game_symmetries:
            self._mirrors = Mirrors(config.game_symmetries, policy.preprocessor)  # type: ignore[arg-type]
        self._support, self._warned = policy.support, False
        self._earned = tf.Variable(tf.zeros([config.num_envs]), trainable=False)
        if config.grow_value_range and not self.reward_normaliser:
            self.counters["running_return"] = self._earned
        self._round = Nested(self._learn_graph, "learn")
        self._store = Nested(self._store_graph, "store")
        self._draw = Nested(self._draw_graph, "draw")
        self._update = Nested(self._update_graph, "update", jit=not self.outside_xla)

    # A subclass's

    def _columns_of(self, trajectory: Trajectory) -> tuple[Arrays, list[Array]]:
        """The [T, B, ...] rewards and further columns, and [T, B] flags for the `complaints`."""
        raise NotImplementedError

    def _targets(self, numbers: tf.Tensor) -> Any:
        """What the table says about these rows, in the graph."""
        raise NotImplementedError

    def _sample(self, numbers: Array, weight: Array, targets: Any, read: Reader) -> Any:
        """The same with raw inputs, in the graph or on the host."""
        raise NotImplementedError

    def _prepared(self, raw: Any, which: tf.Tensor | None) -> Any:
        """A sample as the learner takes it: turned by `which` symmetries, and normalised."""
        raise NotImplementedError

    def _first_steps(self, sample: Any) -> Batch:
        """What an auxiliary's loss is given."""
        raise NotImplementedError

    def _revise_graph(self) -> None:
        """Anything that comes between storing and updating."""

    def reanalyse(self) -> None:
        """The same for a host replay."""

    # In the graph

    def _seen(self, inputs: Tensors, which: tf.Tensor | None) -> Tensors:
        return self.policy.normalise(
            self._mirrors.inputs(inputs, which) if self._mirrors else inputs
        )

    def _store_graph(self, rows: Tensors) -> tf.Tensor:
        numbers = self.table.append(rows)
        self.policy.track(under("inputs", rows), tf.ones_like(numbers, tf.bool))
        if self.reward_normaliser:
            self._follow_rewards(self.reward_normaliser, rows)
        elif self.config.grow_value_range:
            self._follow_returns(rows)
        if self.priorities:
            self.priorities.add(numbers)
        return numbers[-1]

    def _follow_rewards(self, normaliser: RewardNormaliser, rows: Tensors) -> None:
        shape = [-1, self.config.num_envs]
        reward, ended = (tf.reshape(rows[name], shape) for name in ("reward", "terminated"))
        normaliser.update(reward, ended, tf.ones_like(ended))
        self.policy.reward_unit.assign(normaliser.restore_units(1.0))

    def _follow_returns(self, rows: Tensors) -> None:
        """Widen the range of values to what has really been paid, with every reward as a gain.

        Targets would not do, since they bootstrap from values that grow with the range.
        """
        shape = [-1, self.config.num_envs]
        by_seat = tf.reshape(rows.get("rewards", rows["reward"]), [rows["first"].shape[0], -1])
        paid = tf.reshape(tf.reduce_max(tf.abs(tf.cast(by_seat, tf.float32)), axis=1), shape)
        first = tf.reshape(rows["first"], shape)
        earned = running_returns(self._earned.read_value(), paid, first, gamma=self.config.gamma)
        self._earned.assign(earned[-1])
        self._support.cover(tf.reduce_max(earned))

    def _draw_graph(self) -> tuple[tf.Tensor, tf.Tensor, Any]:
        config = self.config
        if self.priorities:
            numbers, weight = self._draw_by_priority(self.table.now)
        else:
            numbers = self.table.draw(config.batch_size, config.seed, self._updates, IMPARTIAL)
            weight = tf.ones(config.batch_size)
        return numbers, weight, self._targets(numbers)

    def _update_graph(self, numbers: tf.Tensor, raw: Any) -> tf.Tensor:
        self._follow_schedule(self.table.now)
        config, count, which = self.config, self._updates.read_value(), None
        if self._mirrors:
            which = self._mirrors.draw(config.batch_size, key(config.seed, "symmetry", count))
        sample = self._prepared(raw, which)
        update = self._update_learner(lambda: self._first_steps(sample), sample, count)
        if self.priorities:
            self.priorities.note_errors(numbers, update.td_error)
        self._updates.assign_add(1)
        return self._metrics.pack(update.metrics)

    def _update_from(self, read: Reader) -> tf.Tensor:
        numbers, weight, targets = self._draw_graph()
        return self._update_graph(numbers, self._sample(numbers, weight, targets, read))

    def _learn_graph(self, trajectory: Trajectory) -> tf.Tensor:
        """Store a trajectory of tensors and, once warm-up is over, do a round."""
        config, replay, (rows, faults) = self.config, self.replay, self._rows_of(trajectory)
        replay.add(replay.pack(rows))
        self._store_graph(rows)
        self._revise_graph()
        updates = tf.where(self.table.added >= config.learning_starts, config.updates_per_round, 0)
        sums = repeat(updates, lambda: self._update_from(replay.gather), self._metrics.pack({}))
        return tf.concat([[*faults, tf.cast(updates, tf.float32)], sums], axis=0)

    # On either side

    def _rows_of(self, trajectory: Trajectory) -> tuple[Arrays, list[Array]]:
        """A trajectory's steps as [T * B, ...] columns, and a count for each of the complaints."""
        xp, (steps, flags) = ops_for(trajectory.valid), self._columns_of(trajectory)
        counts = [xp.sum(xp.reshape(xp.cast(x, "float32"), (-1,)), 0) for x in flags]
        return self._as_rows(trajectory, steps | trajectory.record), counts

    # On the host

    def _learn(self, trajectory: Trajectory) -> None:
        """Store a trajectory and, once warm-up is over, do a round."""
        if self.runs_in_graph:
            self.read_report(self._round(trajectory))
            return
        rows, faults = self._rows_of(trajectory)
        self._complain(faults)
        self.store(rows)
        self.reanalyse()
        if self.replay.count >= self.config.learning_starts:
            for _ in range(self.config.updates_per_round):
                self.update()

    def store(self, rows: Arrays) -> None:
        """Add rows to a host replay."""
        self.replay.add(rows)
        tracked = [f"inputs/{name}" for name in self.policy.tracked]
        self._store({name: x for name, x in rows.items() if "/" not in name or name in tracked})

    def update(self) -> None:
        """One update from a host replay."""
        numbers, weight, targets = self._draw()
        metrics = self._update(numbers, self._sample(numbers, weight, targets, self.replay.read))
        self._read_numbers([*[0] * len(self.complaints), 1, *metrics.tolist()])

    def _complain(self, faults: Sequence[float]) -> None:
        for complaint, count in zip(self.complaints, faults, strict=False):
            if count:
                raise RunError(complaint)

    def _read_numbers(self, numbers: list[float]) -> None:
        self._complain(numbers)
        updates, *sums = numbers[len(self.complaints) :]
        self._metrics.add(sums, updates)
        is_fixed = not self.config.grow_value_range
        if is_fixed and updates and sums[self._metrics.tags.index(CLIPPED)] and not self._warned:
            self._warned = True
            notice(
                f"some returns lie beyond largest_return={self.config.largest_return:g}, and are "
                "learnt as if they were that. Raise it in a new run."
            )

    def parts(self) -> dict[str, Stateful]:
        """Those of any agent with a replay, and the searches' results."""
        return super().parts() | {"searches": self.table}

    def graph(self) -> Any:
        """One update."""

        def blank(numbers: tf.Tensor) -> Tensors:
            columns = self.policy.preprocessor.columns.items()
            inputs = {name: tf.zeros([*numbers.shape, *c.shape], c.dtype) for name, c in columns}
            return prefixed("inputs", inputs) | prefixed("next_inputs", inputs)

        update = tf.function(lambda: self._update_from(blank), autograph=False)
        return update.get_concrete_function().graph.as_graph_def()

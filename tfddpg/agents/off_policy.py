"""The agent around a learner that learns from a replay: what is stored, and when to update."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from tfddpg.agents.agent import RateControl
from tfddpg.agents.batches import batch_of
from tfddpg.agents.learner import Batch, Learner
from tfddpg.agents.logged import Logged
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.replay_agent import ReplayAgent
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.dataset import Dataset
from tfddpg.core.errors import InputError, RunError
from tfddpg.core.interfaces import Stateful
from tfddpg.core.machine import device_budget
from tfddpg.core.records import Chunks, Trajectory, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO
from tfddpg.data.hindsight import Goals, HindsightReplay
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.replay import Replay, make_replay
from tfddpg.data.ring import Columns, transition_columns
from tfddpg.data.windows import IMPARTIAL, SUMMED, Recency
from tfddpg.nn.inputs import VECTOR, Column
from tfddpg.nn.team_inputs import ACTING, ALIVE
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import Array
from tfddpg.ops.normalisers import CLIP
from tfddpg.ops.schedules import discount_between
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.runtime.devices import on_accelerator
from tfddpg.runtime.fusion import fused
from tfddpg.runtime.loops import repeat

#: A mean Q value this many times the largest possible return counts as divergence.
RUNAWAY = 1e6
#: The share of a GPU's memory that a replay's images may take.
_ROOM_FOR_IMAGES = 0.25


class OffPolicyAgent(ReplayAgent):
    """Its learner takes a `Batch`. The policy must record its `action` as a vector."""

    def __init__(
        self, config: OffPolicyConfig, policy: BasePolicy, learner: Learner, *, grow: bool = False
    ) -> None:
        super().__init__(config, policy, learner, grow)
        if config.encoder_memory and type(self) is OffPolicyAgent:
            raise InputError(
                f"recurrent=true needs an agent that replays sequences, and {config.title}'s does "
                "not. Leave it out, or make the agent with tfddpg.parts.replay_agent."
            )
        self.runs_in_graph &= not config.her  # it calls the environment's Python
        self._largest_reward = self.counters["largest_reward"] = tf.Variable(1.0, trainable=False)
        rises = config.first_gamma is not None and config.first_gamma < config.gamma
        self._risen = tf.Variable(1.0, trainable=False) if rises else None  # of `gamma_warmup`

        players = len(policy.spec.players) if policy.spec.team else 0
        action = Column((policy.action_size,), "float32")
        self._columns = transition_columns(self._input_columns(), action, players)
        self._columns |= {f"extras/{key}": Column((), "float32") for key in config.learnt_keys}
        self._goals = Goals(policy.preprocessor.of_group(SOLO)) if config.her else None
        self.replay = self._make_replay(
            config.rows_needed if self.runs_in_graph else config.buffer_size,
            config.num_envs,
            Recency(config.sample_recency, config.n_step_recency, config.recency_after),
        )
        self.logged = Logged(self._make_replay) if config.dataset or config.offline else None
        self._with_images: Callable[[Tensors], Tensors] = lambda sample: sample
        if on_accelerator() and type(self.replay) is HostReplay and not self.logged:
            room = _ROOM_FOR_IMAGES * device_budget()
            self.replay.copy_to_device(config.rows_needed, config.frame_stack, room)
            self._with_images = self.replay.with_images
        self._sampled = [*self._columns, "length"]
        self._of_steps = ["reward", "first", "terminated", "valid"]
        self._of_steps += [f"extras/{key}" for key in config.limits]
        self._tracked = [*self._of_steps, *[f"inputs/{name}" for name in policy.tracked]]
        if config.limits:
            self._tracked += [n for n in self._columns if n.endswith((f"/{ALIVE}", f"/{ACTING}"))]
        if self.priorities:
            self._sampled += ["number", "weight"]
            self._tracked.append("number")

        self._warm, self._sampler = False, ThreadPoolExecutor(1) if on_accelerator() else None
        with_weights = self._with_weights
        self._fill = Compiled(with_weights(partial(self._round_graph, warm=False)), "fill")
        self._round = Compiled(with_weights(partial(self._round_graph, warm=True)), "learn")
        self._track = Compiled(with_weights(self._track_graph), "track")
        self._update = Compiled(
            with_weights(self._update_graph), "update", jit=not self.outside_xla
        )
        self._draw = Compiled(self._draw_by_priority, "draw")
        self._begin = Compiled(self._begin_graph, "begin", jit=not self.outside_xla)

    def _input_columns(self) -> Columns:
        return self.policy.preprocessor.columns

    def _make_replay(self, capacity: int, envs: int = 1, recency: Recency = IMPARTIAL) -> Replay:
        options: dict[str, Any] = {"envs": envs, "n_steps": self.config.n_steps, "recency": recency}
        if self._goals:
            return HindsightReplay(self._columns, capacity, self._goals, self.config, **options)
        return make_replay(self._columns, capacity, in_graph=self.runs_in_graph, **options)

    def use_goals(self, task: Any) -> None:
        """Take the environment's way of working out rewards and endings, which hindsight needs."""
        assert self._goals
        self._goals.reward, self._goals.ends = task, task.ends

    def use_dataset(self, dataset: Dataset) -> None:
        """Take in the log of a new run. A resumed one has it in its state."""
        assert self.logged
        self.logged.fill(dataset, self.policy, self.reward_normaliser)
        self.policy.outdate()

    def rate_control(self) -> RateControl:
        """How a league steers it. Call it once, before the first update."""
        control = RateControl()
        self.scale_learning_rates(control.factor)
        return control

    # On either side

    def _rows_of(self, trajectory: Trajectory) -> Arrays:
        """A trajectory's steps as [T * B, ...] columns of the replay."""
        cut = self.policy.preprocessor.cuts_window(trajectory.observation)
        columns = {
            "action": trajectory.record["action"],
            "reward": self._rewards_of(trajectory),
            "first": trajectory.first | cut,
            "valid": trajectory.valid,
        }
        return self._as_rows(trajectory, columns)

    def _sample(self, update: Array) -> Arrays:
        """The rows for an update, by priority if the run has those."""
        replay, config = self.replay, self.config
        if self.logged and config.logged_per_batch:
            return self.logged.sample_beside(replay, config, update)
        if self.priorities is None:
            return replay.sample(config.batch_size, config.seed, update)
        if replay.in_graph:
            numbers, weight = self._draw_by_priority(replay.now)
        else:
            numbers, weight = self._draw(replay.now)
        return replay.gather(numbers) | {"number": numbers, "weight": weight}

    # In the graph

    def _track_rows(self, rows: Tensors) -> None:
        """Let the normalisers and the priorities see new [T * B] rows."""
        if self.priorities:
            self.priorities.add(rows["number"])
        self.policy.track(under("inputs", rows), rows["valid"])
        shape = [-1, self.config.num_envs]
        steps = {n: tf.reshape(rows[n], [*shape, *rows[n].shape[1:]]) for n in self._of_steps}
        if normaliser := self.reward_normaliser:
            normaliser.update(steps["reward"], steps[normaliser.boundary], steps["valid"])
        if self.limits and self.policy.spec.team:  # a cut in the windows begins no episode
            cut = self.policy.preprocessor.cuts_window(under("inputs", rows))
            steps["first"] &= ~tf.reshape(cut, shape)
        for limit in self.limits:
            limit.track(steps, self._updates)

    def _follow_schedule(self, count: Array) -> None:
        super()._follow_schedule(count)
        if self._risen is not None:
            since = tf.cast(count - self.config.learning_starts, tf.float32)
            self._risen.assign(since / self.config.gamma_warmup)

    def _discount(self, sample: Tensors) -> tf.Tensor | float:
        """Endings cut the horizon as a discount does, so `first_gamma` need only do the rest."""
        config = self.config
        if self._risen is None:
            return config.gamma
        endings, steps = (
            tf.reduce_sum(tf.cast(sample[name], tf.float32)) for name in ("terminated", "length")
        )
        first = tf.minimum(config.first_gamma + endings / steps, config.gamma)
        return discount_between(first, config.gamma, self._risen)

    def _begin_round(self, count: tf.Tensor) -> None:
        self._follow_schedule(count)
        if hasattr(self.learner, "begin_round"):
            self.learner.begin_round(count)

    def _begin_graph(self, count: tf.Tensor) -> list[tf.Tensor]:
        self._begin_round(count)
        return [count]

    def _batch_of(self, sample: Tensors) -> Batch:
        with tf.name_scope("batch"):
            if self.reward_normaliser:
                sample = sample | {"reward": self.reward_normaliser(sample["reward"])}
            else:
                largest = tf.reduce_max(tf.abs(sample["reward"]))
                self._largest_reward.assign(tf.maximum(self._largest_reward, largest))
            for limit in self.limits:
                cost = limit.scaled(sample[f"extras/{limit.key}"])
                sample = sample | {"reward": limit.charged(sample["reward"], cost)}
            return batch_of(sample, self.policy, self._updates, self._discount(sample))

    def _update_from(self, sample: Tensors) -> tf.Tensor:
        batch = fused(lambda: self._batch_of(sample))
        update = self._update_learner(lambda: batch, batch, self._updates.read_value())
        if self.priorities:
            if update.td_error is None:
                raise InputError(
                    f"prioritized_replay needs the td_error of each update, but "
                    f"{self.config.title} reports none. Leave it off."
                )
            error = tf.reshape(update.td_error, [-1, self.config.batch_size])
            size = tf.reduce_mean(tf.abs(error), axis=0) * tf.cast(sample["valid"], tf.float32)
            self.priorities.note_errors(sample["number"], size)
        self._updates.assign_add(1)
        return self._metrics.pack(update.metrics)

    def _report(self, updates: tf.Tensor | int, sums: tf.Tensor) -> tf.Tensor:
        """What `_read_numbers` takes."""
        head = tf.stack([tf.cast(updates, tf.float32), self._largest_reward])
        return tf.concat([head, sums], axis=0)

    def _round_graph(self, packed: tf.Tensor, warm: bool | None = None) -> tf.Tensor:
        """Store, and update if warm-up is over. Knowing that beforehand saves a loop of one."""
        config, replay = self.config, self.replay
        new = replay.now + tf.range(packed.shape[0], dtype=tf.int64)
        self._track_rows(replay.unpack(packed) | {"number": new})
        replay.add(packed)
        if warm is False:
            return self._report(0, self._metrics.pack({}))
        self._begin_round(replay.now)
        if warm:
            return self._updates_graph(config.updates_per_round)
        warm = replay.now >= config.learning_starts
        return self._updates_graph(tf.where(warm, config.updates_per_round, 0))

    def _updates_graph(self, updates: tf.Tensor | int) -> tf.Tensor:
        def update() -> tf.Tensor:
            return self._update_from(self._sample(self._updates))

        if isinstance(updates, int) and updates == 1:
            return self._report(1, update())
        return self._report(updates, repeat(updates, update, self._metrics.pack({})))

    def _learn_graph(self, trajectory: Trajectory) -> tf.Tensor:
        return self._round_graph(self.replay.pack(self._rows_of(trajectory)))

    def _track_graph(self, *columns: tf.Tensor) -> tf.Tensor:
        self._track_rows(dict(zip(self._tracked, columns, strict=True)))
        return self._report(0, self._metrics.pack({}))

    def _update_graph(self, *columns: tf.Tensor) -> tf.Tensor:
        sample = self._with_images(dict(zip(self._sampled, columns, strict=True)))
        return self._report(1, self._update_from(sample))

    # On the host

    def _learn(self, trajectory: Trajectory) -> None:
        rows, replay, config = self._rows_of(trajectory), self.replay, self.config
        if replay.in_graph:
            if not self._warm:
                self._warm = replay.count + len(rows["reward"]) >= config.learning_starts
            self._read((self._round if self._warm else self._fill)(replay.pack(rows)))
            return
        self.store(rows)
        if replay.count >= config.learning_starts:
            self._round_on_host(replay.count)

    def _round_on_host(self, count: int) -> None:
        if hasattr(self.learner, "begin_round"):
            self._begin(np.array(count))
        else:
            self._follow_schedule(count)
        if self._sampler and not self.priorities:
            self._update_with_prefetch(self._sampler)
            return
        for _ in range(self.config.updates_per_round):
            self.update()

    def _update_with_prefetch(self, sampler: ThreadPoolExecutor) -> None:
        """A round in which the host gathers each batch while the device learns from the last."""
        first = int(self._updates.numpy())
        end, sample = first + self.config.updates_per_round, self._sample(first)
        for following in range(first + 1, end + 1):
            coming = sampler.submit(self._sample, following) if following < end else None
            self._read(self._update(*[sample[name] for name in self._sampled]))
            sample = coming.result() if coming else sample

    def store(self, rows: Arrays) -> None:
        """Add rows to a replay on the host."""
        before = self.replay.count
        self.replay.add(rows)
        if self.policy.tracked or self.reward_normaliser or self.priorities or self.limits:
            rows = rows | {"number": np.arange(before, self.replay.count)}
            if self._goals:  # the normaliser must know the goals that relabelling gives, too
                name, every_other = f"inputs/{VECTOR}", rows["number"] % 2 == 1
                rows[name] = self._goals.as_if_reached(rows[name], every_other)
            self._read(self._track(*[rows[name] for name in self._tracked]))

    def update(self) -> None:
        """One update from a replay on the host."""
        sample = self._sample(int(self._updates.numpy()))
        self._read(self._update(*[sample[name] for name in self._sampled]))

    def _read_numbers(self, numbers: list[float]) -> None:
        updates, largest_reward, *sums = numbers
        if not updates:
            return
        self._metrics.add(sums, updates)
        tags = self._metrics.tags
        q = sums[tags.index("q/mean")] / updates if "q/mean" in tags else 0.0
        most_reward = CLIP if self.reward_normaliser else largest_reward
        most = most_reward / max(1 - self.config.gamma, 1e-4)
        if abs(q) > RUNAWAY * most:
            raise RunError(
                f"learning diverged: q/mean is {q:.3g}, where no return can exceed {most:.3g}. "
                "Lower learning_rate, or start a new run with normalize_observations"
            )

    def parts(self) -> dict[str, Stateful]:
        """Those of any agent with a replay, and the log."""
        return super().parts() | ({"dataset": self.logged} if self.logged else {})

    def chunks(self) -> Chunks:
        """The finished chunks of the replay and of the log."""
        logged = prefixed("dataset", self.logged.replay.chunks()) if self.logged else {}
        return super().chunks() | logged

    def graph(self) -> Any:
        """One update, from the sampled batch to the targets."""
        size = self.config.batch_size
        shapes = {name: ((size, *c.shape), c.dtype) for name, c in self._columns.items()}
        for name in [name for name in shapes if name.startswith(SUMMED)]:
            shapes[name] = (self.config.n_steps, *shapes[name][0]), "float32"
        shapes |= {
            "length": ((size,), "int32"),
            "number": ((size,), "int64"),
            "weight": ((size,), "float32"),
        }
        specs = [tf.TensorSpec(*shapes[name]) for name in self._sampled]
        return self._update.function.get_concrete_function(*specs).graph.as_graph_def()

"""The agent around an off-policy learner: replay, normalisers, and when to update."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.algorithms.shared.learner import Batch, Learner
from tfddpg.algorithms.shared.meter import Meter
from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig
from tfddpg.algorithms.shared.prioritised import ErrorPriorities
from tfddpg.algorithms.team.policy import TeamPolicy
from tfddpg.core.errors import RunError
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks, Trajectory, prefixed, under
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.data.device_replay import DeviceReplay
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.ring import transition_columns
from tfddpg.nn.inputs import Column
from tfddpg.nn.weights import Saved, Tensors, counter
from tfddpg.ops.arrays import ops_for
from tfddpg.ops.augment import random_shift
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import Compiled
from tfddpg.ops.devices import on_accelerator, stays_outside_loops
from tfddpg.ops.fusion import fused
from tfddpg.ops.keys import key
from tfddpg.ops.loops import repeat
from tfddpg.ops.normalisers import CLIP, RewardScale
from tfddpg.ops.returns import n_step
from tfddpg.ops.schedules import factor_at

#: A mean Q value this many times the largest possible return counts as divergence.
RUNAWAY = 1e6


class OffPolicyAgent:
    """Stores what it is given, then updates.

    With vector inputs, a whole round is one compiled call that also samples the replay. With
    images or convolutions, or with `grow`, the replay is on the host and each update is a call of
    its own. On a CPU that call is a plain graph if it convolves, since oneDNN is faster than XLA.
    """

    def __init__(
        self,
        config: OffPolicyConfig,
        policy: HeadPolicy | TeamPolicy,
        learner: Learner,
        *,
        grow: bool = False,
    ) -> None:
        self.policy, self.learner, self._config = policy, learner, config
        self.rollout_length = config.train_freq
        spec, self._updates = policy.spec, counter()
        self._largest_reward = tf.Variable(1.0, trainable=False)
        self._reward_scale = None
        if config.normalize_rewards:
            self._reward_scale = RewardScale(config.num_envs * len(spec.players), config.gamma)
        self._rate = None  # the factor of `lr_schedule`, which is set before each update
        if config.lr_schedule != "constant":
            self._rate = tf.Variable(1.0, trainable=False)
            for adam in learner.adams:
                adam.factors.append(self._rate)
        self._meter = Meter(learner.tags)
        self._q_place = list(learner.tags).index("q/mean")

        action = Column((learner.action_size,), "float32")
        columns = transition_columns(policy.layout.columns, action, len(spec.players) * spec.team)
        shape = {"envs": config.num_envs, "n_steps": config.n_steps}
        self.replay: HostReplay | DeviceReplay
        self.joins_graph = not (
            grow or policy.layout.images or stays_outside_loops(policy.convolves)
        )
        if self.joins_graph:
            self.replay = DeviceReplay(columns, config.rows_needed, **shape)
        else:
            self.replay = HostReplay(columns, config.buffer_size, **shape)
        self.priorities = None
        if config.prioritized_replay:
            rows = config.buffer_size if grow else config.rows_needed
            self.priorities = ErrorPriorities(rows, config)
        self._columns = columns
        self._sampled = [*columns, "length", *["number", "weight"] * config.prioritized_replay]
        self._tracked = ["reward", "first", "valid", *[f"inputs/{name}" for name in policy.tracked]]
        self._tracked += ["number"] * config.prioritized_replay
        self._warm, self._sampler = False, ThreadPoolExecutor(1) if on_accelerator() else None
        self._fill = Compiled(partial(self._round_graph, warm=False), "fill")
        self._round = Compiled(partial(self._round_graph, warm=True), "learn")
        self._track = Compiled(self._track_graph, "track")
        jit = not stays_outside_loops(policy.convolves)
        self._update = Compiled(self._update_graph, "update", jit=jit)
        self._draw = Compiled(self._draw_graph, "draw")
        self._value = Compiled(self._value_graph, "value")

    # In the graph

    def _track_rows(self, rows: Tensors) -> None:
        """Let the normalisers and the priorities see new [T * B] rows."""
        if self.priorities:
            self.priorities.add(rows["number"])
        self.policy.track(under("inputs", rows), rows["valid"])
        if self._reward_scale:
            shape, columns = [-1, self._config.num_envs], [rows[n] for n in self._tracked[:3]]
            self._reward_scale.update(*[tf.reshape(x, [*shape, *x.shape[1:]]) for x in columns])

    def _draw_graph(self, count: tf.Tensor) -> list[tf.Tensor]:
        """The numbers and weights of a prioritised batch, once `count` rows have been added."""
        assert self.priorities
        return list(self.priorities.draw(self._sample_key(), count))

    def _sample_key(self) -> tf.Tensor:
        return key(self._config.seed, "replay", self._updates)

    def _prepare(self, sample: Tensors, side: str) -> Tensors:
        inputs = self.policy.normalise(under(side, sample))
        if self._config.random_shift:
            for name in self.policy.layout.images:
                shift_key = key(self._config.seed, f"shift/{side}/{name}", self._updates)
                inputs[name] = random_shift(inputs[name], self._config.random_shift, shift_key)
        return inputs

    def _follow_schedule(self, count: tf.Tensor | int) -> None:
        """Set the learning rates for the round that brought the replay to `count` rows."""
        if self._rate is not None:
            config = self._config
            before = count - config.round_size
            self._rate.assign(factor_at(config.lr_schedule, before, config.last_step))

    def _batch_of(self, sample: Tensors) -> Batch:
        with tf.name_scope("batch"):
            rewards = sample["reward"]
            if self._reward_scale:
                rewards = self._reward_scale(rewards)
            else:
                largest = tf.reduce_max(tf.abs(rewards))
                self._largest_reward.assign(tf.maximum(self._largest_reward, largest))
            reward, discount = n_step(
                rewards, sample["terminated"], sample["length"], gamma=self._config.gamma
            )
            inputs, next_inputs = (self._prepare(sample, s) for s in ("inputs", "next_inputs"))
            weight = tf.cast(sample["valid"], tf.float32) * sample.get("weight", 1.0)
        return Batch(inputs, sample["action"], reward, discount, next_inputs, weight)

    def _update_from(self, sample: Tensors) -> tf.Tensor:
        batch = fused(lambda: self._batch_of(sample))
        metrics, error = self.learner.update(batch, self._updates.read_value())
        if self.priorities:
            size = tf.reduce_mean(tf.abs(error), axis=0) * tf.cast(sample["valid"], tf.float32)
            self.priorities.note_errors(sample["number"], size)
        self._updates.assign_add(1)
        return tf.stack(metrics)

    def _report(self, updates: tf.Tensor | int, sums: tf.Tensor) -> list[tf.Tensor]:
        """All that the host needs after a call."""
        head = tf.stack([tf.cast(updates, tf.float32), self._largest_reward])
        return self.policy.report(tf.concat([head, sums], axis=0))

    def _round_graph(self, packed: tf.Tensor, warm: bool | None = None) -> list[tf.Tensor]:
        """Store, and update if warm-up is over. Knowing that beforehand saves a loop of one."""
        config, replay = self._config, self.replay
        assert isinstance(replay, DeviceReplay)
        new = replay.added + tf.range(packed.shape[0], dtype=tf.int64)
        self._track_rows(replay.unpack(packed) | {"number": new})
        replay.add(packed)
        self._follow_schedule(replay.added.read_value())

        def update() -> tf.Tensor:
            if self.priorities is None:
                return self._update_from(replay.sample(config.batch_size, self._sample_key()))
            numbers, weight = self._draw_graph(replay.added.read_value())
            return self._update_from(replay.gather(numbers) | {"number": numbers, "weight": weight})

        updates, zeros = config.updates_per_round, tf.zeros(len(self.learner.tags))
        if warm is False:
            return self._report(0, zeros)
        if warm is None:
            updates = tf.where(replay.added >= config.learning_starts, updates, 0)
        elif updates == 1:
            return self._report(1, update())
        return self._report(updates, repeat(updates, update, zeros))

    def learn_in_graph(self, trajectory: Trajectory) -> list[tf.Tensor]:
        """Store a trajectory of tensors, and do a round of updates."""
        assert isinstance(self.replay, DeviceReplay)
        return self._round_graph(self.replay.pack(_rows_of(trajectory, self.policy)))

    def _track_graph(self, *columns: tf.Tensor) -> list[tf.Tensor]:
        self._track_rows(dict(zip(self._tracked, columns, strict=True)))
        return self._report(0, tf.zeros(len(self.learner.tags)))

    def _update_graph(self, *columns: tf.Tensor) -> list[tf.Tensor]:
        return self._report(1, self._update_from(dict(zip(self._sampled, columns, strict=True))))

    def _value_graph(self, *columns: tf.Tensor) -> list[tf.Tensor]:
        inputs = dict(zip(self.policy.layout.columns, columns, strict=True))
        return [self.learner.value(self.policy.normalise(inputs))]

    # On the host

    def learn(self, trajectory: Trajectory) -> None:
        """Store a trajectory and, once warm-up is over, do a round of updates."""
        rows = _rows_of(trajectory, self.policy)
        if isinstance(self.replay, DeviceReplay):
            if not self._warm:
                self._warm = self.replay.count + len(rows["reward"]) >= self._config.learning_starts
            self.take((self._round if self._warm else self._fill)(self.replay.pack(rows)))
            return
        self.store(rows)
        if self.replay.count >= self._config.learning_starts:
            self._follow_schedule(self.replay.count)
            if self._sampler and not self.priorities:
                self._update_with_prefetch(self._sampler)
                return
            for _ in range(self._config.updates_per_round):
                self.update()

    def _uniform_sample(self, update: int) -> Arrays:
        assert isinstance(self.replay, HostReplay)
        rng = generator(self._config.seed, "replay", update)
        return self.replay.sample(self._config.batch_size, rng)

    def _update_with_prefetch(self, sampler: ThreadPoolExecutor) -> None:
        """A round in which the host gathers each batch while the device learns from the last."""
        first = int(self._updates.numpy())
        end, sample = first + self._config.updates_per_round, self._uniform_sample(first)
        for following in range(first + 1, end + 1):
            coming = sampler.submit(self._uniform_sample, following) if following < end else None
            self.take(self._update(*[sample[name] for name in self._sampled]))
            sample = coming.result() if coming else sample

    def store(self, rows: Arrays) -> None:
        """Add rows to a host replay."""
        assert isinstance(self.replay, HostReplay)
        before = self.replay.count
        self.replay.add(rows)
        if self.policy.tracked or self._reward_scale or self.priorities:
            rows = rows | {"number": np.arange(before, self.replay.count)}
            self.take(self._track(*[rows[name] for name in self._tracked]))

    def update(self) -> None:
        """One update from a host replay."""
        assert isinstance(self.replay, HostReplay)
        if self.priorities:
            numbers, weight = self._draw(np.array(self.replay.count))
            sample = self.replay.gather(numbers) | {"number": numbers, "weight": weight}
        else:
            sample = self._uniform_sample(int(self._updates.numpy()))
        self.take(self._update(*[sample[name] for name in self._sampled]))

    def take(self, report: Sequence[np.ndarray]) -> None:
        """Read a `_report`."""
        updates, largest_reward, *sums = self.policy.read_report(report)
        if not updates:
            return
        self._meter.add(sums, updates)
        q = sums[self._q_place] / updates
        most = (CLIP if self._reward_scale else largest_reward) / max(1 - self._config.gamma, 1e-4)
        if abs(q) > RUNAWAY * most:
            raise RunError(
                f"learning diverged: q/mean is {q:.3g}, where no return can exceed {most:.3g}. "
                "Lower learning_rate, or start a new run with normalize_observations"
            )

    def metrics(self) -> dict[str, float]:
        """Means since the last call."""
        return self._meter.read()

    def value(self, inputs: Arrays) -> np.ndarray:
        """[B] or [B, players] Q value of the policy's action, in scaled rewards if those are on."""
        return self._value(*[inputs[name] for name in self.policy.layout.columns])[0]

    def parts(self) -> dict[str, Stateful]:
        """The policy, the other weights, the optimisers and the replay."""
        weights = dict(self.learner.weights)
        progress = {"updates": self._updates, "largest_reward": self._largest_reward}
        if self._reward_scale:
            weights |= prefixed("reward_moments", self._reward_scale.moments.variables)
            progress["running_return"] = self._reward_scale.carried
        return {
            "policy": self.policy,
            "weights": Saved(weights),
            "optimiser": Saved({**self.learner.optimiser_state, **progress}),
            "replay": self.replay,
            **({"priorities": self.priorities} if self.priorities else {}),
        }

    def chunks(self) -> Chunks:
        """The replay's finished chunks."""
        return prefixed("replay", self.replay.chunks())

    def graph(self) -> Any:
        """One update, from the sampled batch to the targets."""
        size = self._config.batch_size
        shapes = {name: ((size, *c.shape), c.dtype) for name, c in self._columns.items()}
        shapes |= {
            "reward": ((self._config.n_steps, *shapes["reward"][0]), "float32"),
            "length": ((size,), "int32"),
            "number": ((size,), "int64"),
            "weight": ((size,), "float32"),
        }
        specs = [tf.TensorSpec(*shapes[name]) for name in self._sampled]
        return self._update.function.get_concrete_function(*specs).graph.as_graph_def()


def _rows_of(trajectory: Trajectory, policy: HeadPolicy | TeamPolicy) -> Arrays:
    """A trajectory's steps as [T * B, ...] columns of the replay."""
    xp, spec, first = ops_for(trajectory.valid), policy.spec, trajectory.first
    if isinstance(policy, TeamPolicy):  # n-step windows must stop where that agent can bootstrap
        first = first | policy.layout.someone_was_cut_off(trajectory.inputs)
    reward = xp.concat([trajectory.reward[group.name] for group in spec.groups])
    steps = {
        **prefixed("inputs", trajectory.inputs),
        **prefixed("next_inputs", trajectory.next_inputs),
        "action": trajectory.record["action"],
        "reward": reward if spec.team else reward[..., 0],
        "terminated": trajectory.terminated,
        "first": first,
        "valid": trajectory.valid,
    }
    return {name: xp.reshape(array, (-1, *array.shape[2:])) for name, array in steps.items()}

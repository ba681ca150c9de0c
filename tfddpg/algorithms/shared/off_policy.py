"""The agent around an off-policy learner: replay, normalisers, and when to update."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.algorithms.shared.meter import Meter
from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig
from tfddpg.core.errors import RunError
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks, Trajectory, prefixed, under
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.data.device_replay import DeviceReplay
from tfddpg.data.host_replay import HostReplay
from tfddpg.data.ring import transition_columns
from tfddpg.nn.inputs import VECTOR, Column
from tfddpg.nn.weights import Saved, Tensors, counter
from tfddpg.ops.augment import random_shift
from tfddpg.ops.backend import tf
from tfddpg.ops.compiled import Compiled, repeat
from tfddpg.ops.keys import key
from tfddpg.ops.normalisers import CLIP, RewardScale
from tfddpg.ops.returns import n_step

#: A mean Q value this many times the largest possible return counts as divergence.
RUNAWAY = 1e6


class Batch(NamedTuple):
    """A sample, ready for a loss: the target is `reward + discount * value(next_inputs)`."""

    inputs: Tensors
    action: tf.Tensor  # [B, A], in [-1, 1] or one-hot
    reward: tf.Tensor  # [B]
    discount: tf.Tensor  # [B]
    next_inputs: Tensors
    weight: tf.Tensor  # [B]; 0 for padding


class Learner(Protocol):
    """What differs between off-policy algorithms."""

    #: TensorBoard tags of what `update` returns. One is "q/mean".
    tags: Sequence[str]
    #: Networks and targets, apart from those that the policy holds.
    weights: dict[str, Any]
    optimiser_state: dict[str, Any]

    def update(self, batch: Batch, count: tf.Tensor) -> list[tf.Tensor]:
        """One update, in the graph. `count` is the number of earlier ones."""

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B] value of the policy's own action."""


class OffPolicyAgent:
    """Stores what it is given, then updates.

    With vector inputs, a whole round is one compiled call that also samples the replay. With
    images, or with `grow`, the replay is on the host and each update is a call of its own: on a
    CPU, convolution gradients inside an XLA loop are many times slower.
    """

    def __init__(
        self, config: OffPolicyConfig, policy: HeadPolicy, learner: Learner, *, grow: bool = False
    ) -> None:
        self.policy, self.learner, self._config = policy, learner, config
        self.rollout_length = config.train_freq
        self._updates = counter()
        self._largest_reward = tf.Variable(1.0, trainable=False)
        self._reward_scale = None
        if config.normalize_rewards:
            self._reward_scale = RewardScale(config.num_envs, config.gamma)
        self._meter = Meter(learner.tags)
        self._q_place = list(learner.tags).index("q/mean")

        columns = transition_columns(
            policy.layout.columns, Column((policy.actions.size,), "float32")
        )
        shape = {"envs": config.num_envs, "n_steps": config.n_steps}
        self.replay: HostReplay | DeviceReplay
        if grow or policy.layout.images:
            self.replay = HostReplay(columns, config.buffer_size, **shape)
        else:
            self.replay = DeviceReplay(columns, config.rows_needed, **shape)
        self._columns = columns
        self._sampled = [*columns, "length"]
        self._tracked = ["reward", "first", "valid", *[f"inputs/{VECTOR}"] * bool(policy.moments)]
        self._round = Compiled(self._round_graph, "learn")
        self._track = Compiled(self._track_graph, "track")
        self._update = Compiled(self._update_graph, "update")
        self._value = Compiled(self._value_graph, "value")

    # In the graph

    def _track_rows(self, rows: Tensors) -> None:
        """Let the normalisers see new [T * B] rows."""
        if self.policy.moments:
            self.policy.moments.update(rows[f"inputs/{VECTOR}"], rows["valid"])
        if self._reward_scale:
            steps = [tf.reshape(rows[n], [-1, self._config.num_envs]) for n in self._tracked[:3]]
            self._reward_scale.update(*steps)

    def _prepare(self, sample: Tensors, side: str) -> Tensors:
        inputs = self.policy.normalise(under(side, sample))
        if self._config.random_shift:
            for name in self.policy.layout.images:
                shift_key = key(self._config.seed, f"shift/{side}/{name}", self._updates)
                inputs[name] = random_shift(inputs[name], self._config.random_shift, shift_key)
        return inputs

    def _update_from(self, sample: Tensors) -> tf.Tensor:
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
            weight = tf.cast(sample["valid"], tf.float32)
        batch = Batch(inputs, sample["action"], reward, discount, next_inputs, weight)
        metrics = tf.stack(self.learner.update(batch, self._updates.read_value()))
        self._updates.assign_add(1)
        return metrics

    def _report(self, updates: tf.Tensor | int, sums: tf.Tensor) -> list[tf.Tensor]:
        """All that the host needs after a call, as one vector: each output has a cost."""
        head = tf.stack([tf.cast(updates, tf.float32), self._largest_reward])
        return [tf.concat([head, sums, self.policy.snapshot()], axis=0)]

    def _round_graph(self, packed: tf.Tensor) -> list[tf.Tensor]:
        config, replay = self._config, self.replay
        assert isinstance(replay, DeviceReplay)
        self._track_rows(replay.unpack(packed))
        replay.add(packed)

        def update() -> tf.Tensor:
            sample_key = key(config.seed, "replay", self._updates)
            return self._update_from(replay.sample(config.batch_size, sample_key))

        updates = tf.where(replay.added >= config.learning_starts, config.updates_per_round, 0)
        return self._report(updates, repeat(updates, update, tf.zeros(len(self.learner.tags))))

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
        (reward,) = trajectory.reward.values()
        steps = {
            **prefixed("inputs", trajectory.inputs),
            **prefixed("next_inputs", trajectory.next_inputs),
            "action": trajectory.record["action"],
            "reward": reward[..., 0],
            "terminated": trajectory.terminated,
            "first": trajectory.first,
            "valid": trajectory.valid,
        }
        rows = {name: array.reshape(-1, *array.shape[2:]) for name, array in steps.items()}
        if isinstance(self.replay, DeviceReplay):
            self._take(self._round(self.replay.pack(rows)))
            return
        self.store(rows)
        if self.replay.count >= self._config.learning_starts:
            for _ in range(self._config.updates_per_round):
                self.update()

    def store(self, rows: Arrays) -> None:
        """Add rows to a host replay."""
        assert isinstance(self.replay, HostReplay)
        self.replay.add(rows)
        if self.policy.moments or self._reward_scale:
            self._take(self._track(*[rows[name] for name in self._tracked]))

    def update(self) -> None:
        """One update from a host replay."""
        assert isinstance(self.replay, HostReplay)
        rng = generator(self._config.seed, "replay", int(self._updates.numpy()))
        sample = self.replay.sample(self._config.batch_size, rng)
        self._take(self._update(*[sample[name] for name in self._sampled]))

    def _take(self, outputs: list[np.ndarray]) -> None:
        """Read a `_report`."""
        (report,), end = outputs, 2 + len(self.learner.tags)
        updates, largest_reward, *sums = report[:end].tolist()
        self.policy.refresh(report[end:])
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
        """[B] Q value of the policy's action, in scaled rewards if those are on."""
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
        }

    def chunks(self) -> Chunks:
        """The replay's finished chunks."""
        return prefixed("replay", self.replay.chunks())

    def graph(self) -> Any:
        """One update, from the sampled batch to the targets."""
        size = self._config.batch_size
        shapes = {name: ((size, *c.shape), c.dtype) for name, c in self._columns.items()}
        shapes |= {
            "reward": ((self._config.n_steps, size), "float32"),
            "length": ((size,), "int32"),
        }
        specs = [tf.TensorSpec(*shapes[name]) for name in self._sampled]
        return self._update.function.get_concrete_function(*specs).graph.as_graph_def()

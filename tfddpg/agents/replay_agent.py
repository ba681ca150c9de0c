"""What every agent that learns from a replay shares."""

from typing import Any

from tfddpg.agents.agent import BaseAgent
from tfddpg.agents.learner import Learner
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.settings.replay import ReplayConfig
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Chunks, Trajectory, prefixed
from tfddpg.core.spaces import Arrays
from tfddpg.data.priorities import Priorities
from tfddpg.data.replay import Replay
from tfddpg.nn.weights import counter
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.keys import key
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf

_LEAST_ERROR = 1e-6


class ErrorPriorities(Priorities):
    """Priorities that follow each row's last error."""

    def __init__(self, capacity: int, config: ReplayConfig) -> None:
        super().__init__(capacity)
        self._config = config

    def draw(self, key: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The numbers and weights of a batch, once `count` rows have been added."""
        config = self._config
        left = factor_at("linear", count, config.steps or config.buffer_size)
        beta = 1 - left * (1 - config.priority_beta)
        return self.sample(config.batch_size, key, count, beta)

    def note_errors(self, numbers: tf.Tensor, error: tf.Tensor) -> None:
        """Take the [B] errors of these rows."""
        self.update(numbers, (tf.abs(error) + _LEAST_ERROR) ** self._config.priority_alpha)


class ReplayAgent(BaseAgent):
    """Stores what it is given, and once warm-up is over does a round of updates.

    With vector inputs, all that is one compiled call. With images or convolutions, or with `grow`,
    the replay is on the host and each update is a call of its own.

    Attributes:
        capacity: The rows that a replay in the graph must hold.
    """

    replay: Replay

    def __init__(self, config: Any, policy: BasePolicy, learner: Learner, grow: bool) -> None:
        super().__init__(config, policy, learner, ["update"])
        self.runs_in_graph &= not grow
        self.capacity: int = config.buffer_size if grow else config.rows_needed
        self._updates = self.counters["updates"] = counter()
        self.priorities = None
        if config.prioritized_replay:
            self.priorities = ErrorPriorities(self.capacity, config)
        self._rate = None  # the factor of `lr_schedule`
        if config.lr_schedule != "constant":
            self._rate = tf.Variable(1.0, trainable=False)
            self.scale_learning_rates(self._rate)
        self._actor_rate = None  # 0 during `critic_warmup`
        if getattr(config, "critic_warmup", 0):
            self._actor_rate = tf.Variable(0.0, trainable=False)
            for adam in learner.optimisers["actor_adam"].adams:
                adam.factors.append(self._actor_rate)

    def _as_rows(self, trajectory: Trajectory, columns: Arrays) -> Arrays:
        """A trajectory's steps as [T * B, ...] rows, with these [T, B, ...] columns on top."""
        steps = {
            **prefixed("inputs", trajectory.observation),
            **prefixed("next_inputs", trajectory.next_observation),
            **prefixed("extras", {key: trajectory.extras[key] for key in self.config.learnt_keys}),
            "terminated": trajectory.terminated,
            "first": trajectory.first,
            **columns,
        }
        xp = ops_for(trajectory.valid)
        return {name: xp.reshape(x, (-1, *x.shape[2:])) for name, x in steps.items()}

    def _follow_schedule(self, count: Array) -> None:
        """Set the learning rates for the round that brought the replay to `count` rows."""
        if self._actor_rate is not None:
            self._actor_rate.assign(tf.cast(self._updates >= self.config.critic_warmup, tf.float32))
        if self._rate is not None:
            config = self.config
            before = count - config.round_size
            self._rate.assign(factor_at(config.lr_schedule, before, config.last_step))

    def _draw_by_priority(self, count: tf.Tensor) -> list[tf.Tensor]:
        """The numbers and weights of a batch, once `count` rows have been added. In the graph."""
        assert self.priorities
        return list(self.priorities.draw(key(self.config.seed, "replay", self._updates), count))

    def parts(self) -> dict[str, Stateful]:
        """Those of any agent, the replay and its priorities."""
        parts = super().parts() | {"replay": self.replay}
        return parts | {"priorities": self.priorities} if self.priorities else parts

    def chunks(self) -> Chunks:
        """The replay's finished chunks."""
        return prefixed("replay", self.replay.chunks())

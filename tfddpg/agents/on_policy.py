"""The agent around a learner that learns from rollouts: an iteration's learning is one call."""

from typing import Any

from tfddpg.agents.agent import BaseAgent, RateControl
from tfddpg.agents.batches import transitions
from tfddpg.agents.learner import Batch, Learner, Minibatch, Rollout, Update
from tfddpg.agents.limits import CostCritic
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.settings.on_policy import OnPolicyConfig
from tfddpg.core.records import CORRECTION_KEY, Trajectory, prefixed
from tfddpg.data.rollout import Minibatches, as_rows, as_sequences
from tfddpg.ops.keys import key
from tfddpg.ops.schedules import factor_at, restrained
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested

_KL = "policy/approx_kl"


class OnPolicyAgent(BaseAgent):
    """Has the learner prepare a rollout, and then update on minibatches of it for some epochs.

    The observation normaliser moves only after the last epoch, so updates see what acting saw.
    """

    def __init__(self, config: OnPolicyConfig, policy: BasePolicy, learner: Learner) -> None:
        super().__init__(config, policy, learner, ["prepare", "update"])
        self._control, self._rate = RateControl(), tf.Variable(1.0, trainable=False)
        self.counters["rollouts"] = self._control.rollouts
        self.scale_learning_rates(self._rate)
        if getattr(config, "kl_ceiling", None):
            self.counters["restraint"] = tf.Variable(1.0, trainable=False)
        per_batch = config.batch_size // config.steps_per_sequence
        self._per_batch = max(1, min(per_batch, config.sequences))
        self._cost_critics = [CostCritic(limit, config, policy) for limit in self.limits]
        self._compiled = Nested(
            self._with_weights(self._learn_graph), "learn", jit=not self.outside_xla
        )

    def rate_control(self) -> RateControl:
        """How a league steers it."""
        return self._control

    # In the graph

    def rollout_of(self, trajectory: Trajectory) -> Rollout:
        """What the learner prepares. The reward normaliser takes the rewards in."""
        reward, normalise = self._rewards_of(trajectory), self.policy.normalise
        for limit in self.limits:
            steps = trajectory._asdict() | prefixed("extras", trajectory.extras)
            each = self.config.n_epochs * -(-self.config.sequences // self._per_batch)
            limit.track(steps | {"reward": reward}, self._control.rollouts * each)
        if self.reward_normaliser:
            self.reward_normaliser.update(reward, trajectory.first, trajectory.valid)
            reward = self.reward_normaliser(reward)
        breaks = trajectory.first | ~trajectory.valid
        rollout = Rollout(
            normalise(trajectory.observation),
            dict(trajectory.record),
            normalise(trajectory.next_observation),
            reward,
            trajectory.first,
            trajectory.terminated,
            trajectory.truncated,
            trajectory.truncated | tf.concat([breaks[1:], breaks[:1]], axis=0),
            trajectory.valid,
            dict(trajectory.extras),
        )
        for critic in self._cost_critics:
            rollout = rollout._replace(reward=critic.charged(rollout))
        return rollout

    def _prepare(self, trajectory: Trajectory) -> tuple[Any, dict[str, tf.Tensor]]:
        """Sequences of the learner's data, `valid` and any auxiliaries' steps; and the metrics."""
        with tf.name_scope("advantages"):
            data, metrics = self.learner.prepare(self.rollout_of(trajectory))
        steps = transitions(trajectory, self.policy) if self.auxiliaries.have_losses else ()
        length = self.config.steps_per_sequence
        whole = data, trajectory.valid, steps
        return tf.nest.map_structure(lambda x: as_sequences(x, length), whole), metrics

    def _update(self, sequences: Any, step: tf.Tensor) -> Update:
        data, valid, steps = sequences

        def batch() -> Batch:
            rows: Batch = as_rows(steps._replace(weight=tf.cast(valid, tf.float32)))
            return rows

        return self._update_learner(batch, Minibatch(data, valid, step))

    def _gather(self, sequences: Any, numbers: tf.Tensor) -> Any:
        if self._per_batch == self.config.sequences and not self.learner.shuffles_whole:
            return sequences
        places = tf.maximum(numbers, 0)
        data, valid, steps = tf.nest.map_structure(
            lambda x: tf.gather(x, places, axis=1), sequences
        )
        return data, valid & (numbers >= 0), steps

    def _epochs(self, sequences: Any, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The mean of the updates' metrics, and how many of them changed the weights."""
        order_key = key(self.config.seed, "minibatches", self._control.rollouts)
        real = tf.reduce_any(sequences[1], axis=0)
        minibatches = Minibatches(real, self._per_batch, self.config.n_epochs, order_key)

        def body(tried: tf.Tensor, _: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, ...]:
            update = self._update(self._gather(sequences, minibatches[tried]), step)
            goes_on = tf.constant(True) if update.stop is None else ~update.stop
            return tried + 1, goes_on, sums + self._metrics.pack(update.metrics)

        with tf.name_scope("epochs"):
            tried, goes_on, sums = tf.while_loop(
                lambda tried, goes_on, _: goes_on & (tried < minibatches.count),
                body,
                (0, True, self._metrics.pack({})),
                parallel_iterations=1,
            )
        tried = tf.cast(tried, tf.float32)
        return sums / tried, tried - tf.cast(~goes_on, tf.float32)

    def _learn_graph(self, trajectory: Trajectory) -> tf.Tensor:
        config, control = self.config, self._control
        step = control.rollouts * config.rollout_size
        rate = factor_at(config.lr_schedule, step, config.last_step) * control.factor
        rate *= self.counters.get("restraint", 1.0)
        self._rate.assign(rate)
        sequences, metrics = self._prepare(trajectory)
        means, updates = self._epochs(sequences, step)
        restraint, tags = self.counters.get("restraint"), self._metrics.tags
        if restraint is not None and _KL in tags:  # A2C's loss or a user's may report none
            restraint.assign(restrained(restraint, means[tags.index(_KL)] / config.kl_ceiling))
        control.rollouts.assign_add(1)
        self.policy.track(*as_rows((trajectory.observation, trajectory.valid)))
        metrics = {
            **metrics,
            "policy/updates": updates,
            "learning_rate": rate * config.learning_rate,
        }
        return means + self._metrics.pack(metrics)

    # On the host

    def _learn(self, trajectory: Trajectory) -> None:
        self._read(self._compiled(trajectory))

    def _read_numbers(self, numbers: list[float]) -> None:
        self._metrics.add(numbers, 1)

    def graph(self) -> Any:
        """The preparation of a short rollout of zeros, and one update on it."""
        policy, envs = self.policy, self.config.num_envs

        def update() -> Any:
            columns = policy.preprocessor.columns.items()
            seen = {name: tf.zeros([envs, *c.shape], c.dtype) for name, c in columns}
            memory = tf.nest.map_structure(tf.constant, policy.initial_memory(envs))
            zero, no = tf.constant(0, tf.int64), tf.zeros([envs], tf.bool)
            record = policy.act(seen, memory, zero, "greedy").record
            reward = {g.name: tf.zeros([envs, len(g.players)]) for g in policy.spec.groups}
            shapes = {CORRECTION_KEY: [envs, len(policy.spec.players)]}
            extras = {name: tf.zeros(shapes.get(name, [envs])) for name in policy.extras}
            one_step = Trajectory(seen, record, seen, reward, no, no, no, ~no, extras)
            sequences, _ = self._prepare(tf.nest.map_structure(lambda x: x[None], one_step))
            return dict(self._update(sequences, zero).metrics)

        return tf.function(update, autograph=False).get_concrete_function().graph.as_graph_def()
